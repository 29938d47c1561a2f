"""Layers that normalise by the statistics of a batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation that uses its running statistics for a training batch of fewer than two rows."""

    def forward(self, x: Tensor) -> Tensor:
        return self.normalise(x, self.weight, self.bias)

    def normalise(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        from_batch = self.training and len(x) > 1
        mean, variance = self.running_mean, self.running_var
        return functional.batch_norm(
            x, mean, variance, weight, bias, from_batch, self.momentum or 0, self.eps
        )


class Dice(nn.Module):
    """y = p x + (1 - p) alpha x, with p = sigmoid((x - mean) / std) over the batch (Zhou et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = BatchNorm(width, eps=1e-8, affine=False)
        self.alpha = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        alpha = self.alpha.to(x.dtype)
        return x * torch.addcmul(alpha, self.norm(x).sigmoid_(), 1 - alpha)


class Scale(nn.Module):
    """One number: the root mean square of the batch in training, and its running value in scoring.

    Under L2 and batch normalisation, embeddings stay around 0.01 or far below. A gate that read them as
    they are would never leave its starting value. Dividing by a constant only rescales the gate's first
    weights, so its equation stands.
    """

    running_var: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.momentum = 0.1
        self.register_buffer("running_var", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        square = self.running_var
        if self.training:
            square = torch.linalg.vector_norm(x.detach().float()).square() / x.numel()
            self.running_var.lerp_(square, self.momentum)
        return (square + 1e-16).sqrt()


class Standardise(nn.BatchNorm1d):
    """y = (x - mean) / sqrt(variance + eps), with one mean and variance for the whole batch. B x N -> B x N.

    So a field or an id that L2 has shrunk stays small beside the others. Scoring uses the running statistics,
    in two plain operations that every runtime rounds alike.
    """

    running_mean: Tensor
    running_var: Tensor
    momentum: float

    def __init__(self, variance: float) -> None:
        super().__init__(1, eps=1e-6, affine=False)
        self.running_var.fill_(variance)

    def forward(self, x: Tensor) -> Tensor:
        mean, variance = self.running_mean, self.running_var
        if self.training and x.numel() > 1:
            y = functional.batch_norm(x[:, None], mean, variance, None, None, True, self.momentum, self.eps)
            return y.view_as(x)
        return (x - mean).div_((variance + self.eps).sqrt())

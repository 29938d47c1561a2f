"""Bringing embeddings to a standard scale."""

from torch import Tensor, nn
from torch.nn import functional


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

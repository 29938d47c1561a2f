"""Cross networks."""

from typing import cast

import torch
from torch import Tensor, nn

from clickwise.nn.init import initialise
from clickwise.nn.limits import check_weights


class CrossNetwork(nn.Module):
    """Layers of x <- x0 (x . w) + b + x (Wang et al. 2017). B x N -> B x N.

    Every x is a multiple of x0 plus the biases so far, so one product with all the w's gives every layer.
    """

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(layers, width) * (2 / (width + 1)) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(layers, width))

    def forward(self, x0: Tensor) -> Tensor:
        biases = self.bias.cumsum(dim=0)
        shifts = ((biases - self.bias) * self.weight).sum(dim=1)
        products = (x0 @ self.weight.T).float()
        multiple = torch.ones_like(products[:, 0])
        for product, shift in zip(products.unbind(1), shifts.unbind(0), strict=True):
            multiple = multiple * (1 + product) + shift
        return torch.addcmul(biases[-1], x0, multiple[:, None])


class CrossLayer(nn.Module):
    """y = x0 * (W x + b) (Wang et al. 2021), with W = U V' if `rank` is given. B x N, B x N -> B x N.

    DCN-v2 adds x to this. With `bias_outside`, y = x0 * (W x) + b, as AdaEnsemble's expert has it.
    """

    def __init__(self, width: int, rank: int | None = None, *, bias_outside: bool = False) -> None:
        super().__init__()
        self.reduce = nn.Linear(width, rank, bias=False) if rank else nn.Identity()
        self.linear = nn.Linear(rank or width, width, bias=not bias_outside)
        self.bias = nn.Parameter(torch.zeros(width)) if bias_outside else None
        initialise(self)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        return x0 * self.mix(x) if self.bias is None else torch.addcmul(self.bias, x0, self.mix(x))

    def mix(self, x: Tensor) -> Tensor:
        return self.linear(self.reduce(x))


class CrossNetworkV2(nn.Module):
    """Layers of x <- x0 * (W x + b) + x. B x N -> B x N."""

    def __init__(self, width: int, layers: int, rank: int | None = None) -> None:
        super().__init__()
        check_weights("A cross layer", width * (2 * rank if rank else width), "Set a low model.rank.")
        self.layers = nn.ModuleList(CrossLayer(width, rank) for _ in range(layers))

    def forward(self, x0: Tensor) -> Tensor:
        x = x0
        for layer in self.layers:
            x = torch.addcmul(x, x0, cast(CrossLayer, layer).mix(x))
        return x


class PolynomialLayer(nn.Module):
    """y = x * (W x0), with no bias or activation (Yan and Li 2023). ... x N, ... x N -> ... x N.

    xDeepInt adds x to this, and gives it the fields as the last axis, so that W mixes fields.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width, bias=False)
        initialise(self)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        return x * self.linear(x0)

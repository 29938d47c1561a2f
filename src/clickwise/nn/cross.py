"""Cross networks."""

import torch
from torch import Tensor, nn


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

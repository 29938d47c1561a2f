"""Starting weights."""

from torch import nn


def initialise(*modules: nn.Module) -> None:
    """Give every `nn.Linear` in `modules` Xavier-normal weights and a zero bias."""
    for layer in nn.ModuleList(modules).modules():
        if isinstance(layer, nn.Linear):
            nn.init.xavier_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

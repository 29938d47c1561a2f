"""Starting weights."""

from torch import nn


def initialise(module: nn.Module) -> None:
    """Give every `nn.Linear` in `module` Xavier-normal weights and a zero bias."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.xavier_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

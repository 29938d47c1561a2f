"""What a network costs: its parameters, and the arithmetic for each row."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "dot": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}
"""For each matrix product, the position of its left operand among the arguments."""
_PASSES = {
    **dict.fromkeys(["sum", "mean", "amax", "max", "cumsum", "max_pool2d_with_indices", "avg_pool2d"], 1),
    **dict.fromkeys(["linalg_vector_norm", "native_batch_norm"], 2),
    **dict.fromkeys(["var", "var_mean", "std", "_softmax", "_safe_softmax", "_log_softmax"], 3),
    "native_layer_norm": 5,
}
"""For each reduction or normalisation, its operations for one number of the input."""


def count_parameters(network: nn.Module) -> int:
    """How many numbers the network learns, its embedding table included."""
    return sum(parameter.numel() for parameter in network.parameters())


def count_flops(network: nn.Module, ids: Tensor, values: Tensor) -> float:
    """Floating-point operations for one row, averaged over scoring these rows.

    Only what ran is counted, so an expert or a layer that a row skips costs it nothing. A multiply-add
    is two operations and an elementwise result is one. Work on the weights alone is left out.
    """
    modes = [(module, module.training) for module in network.modules()]
    counter = _Counter(chain(network.parameters(), network.buffers()))
    network.eval()
    try:
        # Inference mode would show composite operations, such as `linear`, in place of their parts.
        with torch.inference_mode(False), torch.no_grad():
            ids, values = ids.clone(), values.clone()
            with counter:
                network(ids, values)
    finally:
        for module, training in modes:
            module.training = training
    return counter.flops / max(len(ids), 1)


class _Counter(TorchDispatchMode):
    """PyTorch's own counter knows only matrix products, and imports the compiler, which takes a second."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self.flops = 0
        self._constants = {id(weight): weight for weight in weights}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        inputs, outputs = _tensors(args), _tensors([result])
        if inputs and all(id(tensor) in self._constants for tensor in inputs):
            self._constants.update((id(tensor), tensor) for tensor in outputs)
        elif outputs:
            self._constants.pop(id(outputs[0]), None)
            self.flops += _flops(func, args, outputs[0])
        return result


def _tensors(arguments: Iterable[Any]) -> list[Tensor]:
    flat = chain.from_iterable(a if isinstance(a, list | tuple) else [a] for a in arguments)
    return [item for item in flat if isinstance(item, Tensor)]


def _flops(func: Any, args: Any, output: Tensor) -> int:
    name = func.overloadpacket.__name__.rstrip("_")
    if not output.is_floating_point():
        return 0
    if name in _PRODUCTS:
        return 2 * output.numel() * args[_PRODUCTS[name]].shape[-1]
    if name == "_linear_pointwise":
        return 2 * output.numel() * args[0].shape[-1]
    if name in ("convolution", "mkldnn_convolution"):
        return 2 * output.numel() * args[1].numel() // len(args[1])
    if name.startswith("_scaled_dot_product"):
        query, key, value = args[:3]
        return query.shape[:-1].numel() * key.shape[-2] * (2 * query.shape[-1] + 2 * value.shape[-1] + 3)
    if name in ("mkldnn_rnn_layer", "_cudnn_rnn"):
        return 2 * args[0].shape[:-1].numel() * sum(w.numel() for w in _tensors(args[1:3]) if w.ndim == 2)
    if name in _PASSES:
        return _PASSES[name] * args[0].numel()
    if torch.Tag.pointwise in func.tags and name != "clone":
        return output.numel() * (2 if name in ("addcmul", "addcdiv", "lerp") else 1)
    return 0

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.errors import UserError, did_you_mean
from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.fusion import BilinearFusion
from clickwise.nn.init import initialise
from clickwise.nn.mlp import MLP


class FinalMLPConfig(DeepConfig):
    hidden2: tuple[PositiveInt, ...] = (100,)
    """The second MLP. `hidden` is the first."""
    heads: PositiveInt = 5
    gate_hidden: tuple[PositiveInt, ...] = (64,)
    context1: tuple[str, ...] = ()
    """The columns that set the first MLP's gate. With none, it is set by a learned vector."""
    context2: tuple[str, ...] = ()


class ContextGate(nn.Module):
    """x0 * 2 sigmoid(MLP(context)). B x F x D -> B x FD."""

    positions: Tensor

    def __init__(self, config: FinalMLPConfig, fields: Sequence[Field], context: Sequence[str]) -> None:
        super().__init__()
        names, dim = [field.name for field in fields], config.embedding_dim
        for name in context:
            if name not in names:
                hint = did_you_mean(name, names) or f" The fields are: {', '.join(names)}."
                raise UserError(f"finalmlp's context names '{name}', which is not a field.{hint}")
        self.register_buffer(
            "positions", torch.tensor([names.index(name) for name in context]), persistent=False
        )
        self.learned = None if context else nn.Parameter(torch.randn(1, dim) * 0.1)
        self.mlp = MLP(max(1, len(context)) * dim, config.gate_hidden)
        self.output = nn.Linear(self.mlp.outputs, len(fields) * dim)
        initialise(self.output)
        self.register_load_state_dict_pre_hook(_fold_saved_scale)

    def forward(self, fields: Tensor) -> Tensor:
        context = fields.index_select(1, self.positions).flatten(1) if self.learned is None else self.learned
        return fields.flatten(1) * (2 * torch.sigmoid(self.output(self.mlp(context)).float()))


def _fold_saved_scale(gate: ContextGate, saved: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A gate saved by clickwise 0.1 divides its context by a scale, which the first weights can take in."""
    if (square := saved.pop(f"{prefix}scale.running_var", None)) is not None:
        first = prefix + ("mlp.0.linear.weight" if len(gate.mlp) else "output.weight")
        saved[first] = saved[first] / (square + 1e-16).sqrt()


@register("finalmlp")
class FinalMLP(Architecture):
    """Two MLPs on differently gated embeddings, joined by a multi-head bilinear form.

    Mao et al. 2023. Our interpretation: a gate's context uses the model's own embeddings, not a second table.
    """

    Config = FinalMLPConfig

    def __init__(self, config: FinalMLPConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        width = len(fields) * config.embedding_dim
        first, second = config.mlp(width), config.model_copy(update={"hidden": config.hidden2}).mlp(width)
        self.first = nn.Sequential(ContextGate(config, fields, config.context1), first)
        self.second = nn.Sequential(ContextGate(config, fields, config.context2), second)
        self.fusion = BilinearFusion(first.outputs, second.outputs, config.heads)

    def forward(self, x: Embedded) -> Tensor:
        return self.fusion(self.first(x.deep), self.second(x.deep))

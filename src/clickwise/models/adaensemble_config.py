"""The settings of AdaEnsemble."""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from clickwise.models.base import EmbeddingConfig, Rate
from clickwise.nn.routing import reachable

ExpertName = Literal["dense", "convolution", "attention", "polynomial", "cross"]

_EXPERTS: tuple[ExpertName, ...] = get_args(ExpertName)
_EXPERT_TARGETS = dict(zip(_EXPERTS, (0.32, 0.02, 0.02, 0.32, 0.32), strict=True))
_DEPTH_TARGETS = (0.03, 0.85, 0.08, 0.04)


class AdaEnsembleConfig(EmbeddingConfig):
    layers: PositiveInt = 4
    experts: Annotated[tuple[ExpertName, ...], Field(min_length=1)] = _EXPERTS
    top_k: Annotated[int, Field(ge=1, le=len(_EXPERTS))] = 3
    """How many experts a row uses in each layer, or all of `experts` if they are fewer."""
    gated: bool = True
    """False is the plain ensemble: every expert on every row, with equal weights."""
    depth_controller: bool = True
    """False sends every row through all the layers."""
    dropout: Rate = 0.23
    anneal_epochs: NonNegativeFloat = 0.25
    """k falls from all experts to `top_k` over this long, or over a quarter of the plan if that is less."""
    expert_targets: dict[ExpertName, PositiveFloat] | Literal["uniform"] = _EXPERT_TARGETS
    depth_targets: tuple[PositiveFloat, ...] | Literal["uniform"] | None = None
    """One share for each layer. None stretches the default four over `layers`."""
    expert_load_weight: NonNegativeFloat = 0.3
    depth_load_weight: NonNegativeFloat = 0.3
    jitter: Rate = 0.1
    router_dim: PositiveInt = 16

    @field_validator("experts", mode="before")
    @classmethod
    def _accept_one_name(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    @field_validator("experts")
    @classmethod
    def _name_each_once_in_order(cls, given: tuple[ExpertName, ...]) -> tuple[ExpertName, ...]:
        return tuple(name for name in _EXPERTS if name in given)

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        targets = self.expert_targets
        if isinstance(targets, dict) and (missing := [e for e in self.experts if e not in targets]):
            raise ValueError(f"expert_targets needs a share for every expert. Add: {', '.join(missing)}.")
        if isinstance(self.depth_targets, tuple) and len(self.depth_targets) != self.layers:
            raise ValueError(
                f"depth_targets needs a share for each of the {self.layers} layers, "
                f"but has {len(self.depth_targets)}."
            )
        return self

    @property
    def routes_experts(self) -> bool:
        return self.gated and len(self.experts) > 1

    @property
    def routes_depth(self) -> bool:
        return self.depth_controller and self.layers > 1

    @property
    def k(self) -> int:
        """How many experts a row uses in each layer of the trained model."""
        return min(self.top_k, len(self.experts)) if self.gated else len(self.experts)

    def expert_shares(self, k: int) -> tuple[float, ...]:
        """Each expert's target share of a layer's work, when a row uses `k` of them."""
        targets = self.expert_targets
        return reachable([1.0 if targets == "uniform" else targets[name] for name in self.experts], k)

    def depth_shares(self) -> tuple[float, ...]:
        """The target share of rows that leave after each layer."""
        if self.depth_targets is not None:
            return reachable(
                [1.0] * self.layers if self.depth_targets == "uniform" else self.depth_targets, 1
            )
        left = np.cumsum([0, *_DEPTH_TARGETS])
        stretched = np.interp(np.linspace(0, 1, self.layers + 1), np.linspace(0, 1, len(left)), left)
        return tuple(np.diff(stretched).tolist())

    def unused(self) -> set[str]:
        idle = set()
        if self.k == len(self.experts):
            idle |= {"anneal_epochs", "expert_targets", "expert_load_weight"}
        if not self.routes_experts:
            idle |= {"top_k", "gated"} if len(self.experts) == 1 else {"top_k"}
        if not self.routes_depth:
            idle |= {"depth_targets", "depth_load_weight"}
        if not (self.routes_experts or self.routes_depth):
            idle |= {"jitter", "router_dim"}
        return idle

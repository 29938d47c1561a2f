import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.adaensemble_config import AdaEnsembleConfig
from clickwise.models.base import Architecture
from clickwise.models.network import Network
from clickwise.models.recipes import DataShape, deep_recipe
from clickwise.models.registry import register
from clickwise.nn.dispatch import MixtureLayer
from clickwise.nn.embedding import Embedded
from clickwise.nn.experts import EXPERTS
from clickwise.nn.limits import check_weights
from clickwise.nn.mlp import Head
from clickwise.nn.norm import Standardise
from clickwise.nn.precision import full_precision
from clickwise.nn.routing import Route, Router, load_loss

_LONGEST_ANNEALING = 0.25


class Routing(NamedTuple):
    """Where each of B rows went."""

    experts: tuple[str, ...]
    weights: Tensor
    """B x layers x experts: the gate, 0 where the expert was not chosen or the row had left."""
    depth: Tensor
    """B: the layer, from 0, after which the row left."""
    expert_targets: tuple[float, ...]
    """Each expert's target share of a layer's (row, expert) pairs."""
    depth_targets: tuple[float, ...] | None
    """The target share of rows that leave after each layer. None without a depth controller."""


@register("adaensemble")
class AdaEnsemble(Architecture):
    """Sparse mixtures of five kinds of interaction; each row picks its experts and its depth.

    Yan and Li 2023. A layer is x <- Norm(x + sum over the row's top k experts of g_j expert_j(x, x0)),
    and the head of the layer that the depth router picks gives the logit. What is not picked does not run.

    Interpretations: x0 is the embeddings, standardised so that products of them have a useful size. Norm is
    batch normalisation, and the experts' outputs are scaled by 3. The routers read x0 and do not train it.
    The depth router, and the expert router at k = 1, get their gradient through a gate of
    p / stop_gradient(p). Target shares are capped at 1 / k.
    """

    Config = AdaEnsembleConfig

    def __init__(self, config: AdaEnsembleConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.config, self.training_k = config, config.k
        count, dim = len(fields), config.embedding_dim
        width = count * dim
        check_weights(
            f"AdaEnsemble on {count} fields",
            config.layers * len(config.experts) * width**2,
            "Lower model.embedding_dim, leave columns out with data.ignore, or choose another model.",
        )
        self.standardise = Standardise(config.init_std**2)
        self.layers = nn.ModuleList(
            MixtureLayer([EXPERTS[name](count, dim) for name in config.experts], width, config.dropout)
            for _ in range(config.layers)
        )
        # The heads start alike, so that all depths ask the same of the layers that they share.
        head = Head(width)
        self.heads = nn.ModuleList(deepcopy(head) for _ in range(config.layers if config.routes_depth else 1))

        def router(decisions: int, choices: int) -> Router:
            return Router(width, decisions, choices, dim=config.router_dim, jitter=config.jitter)

        self.expert_router = router(config.layers, len(config.experts)) if config.routes_experts else None
        self.depth_router = router(1, config.layers) if config.routes_depth else None
        self._load_losses: list[Tensor] = []

    def forward(self, x: Embedded) -> Tensor:
        x0 = self.standardise(x.deep.flatten(1))
        experts, exits = self._choose(x0)
        if torch.compiler.is_exporting() or torch.jit.is_tracing():
            return self._masked(x0, experts, exits)
        return self._sparse(x0, experts, exits)

    def routing(self, x: Embedded) -> Routing:
        config = self.config
        experts, exits = self._choose(self.standardise(x.deep.flatten(1)))
        weights = (experts.gates * _reached(exits)[:, None]).permute(2, 0, 1)
        depth_targets = config.depth_shares() if config.routes_depth else None
        return Routing(config.experts, weights, _depth(exits), config.expert_shares(config.k), depth_targets)

    def begin_step(self, epochs_done: float, share_done: float) -> None:
        config = self.config
        by_epochs = epochs_done / config.anneal_epochs if config.anneal_epochs else 1.0
        to_go = max(0.0, 1 - max(by_epochs, share_done / _LONGEST_ANNEALING))
        self.training_k = config.k + math.ceil((len(config.experts) - config.k) * to_go)

    def penalty(self) -> Tensor | None:
        losses, self._load_losses = self._load_losses, []
        return torch.stack(losses).sum() if losses else None

    def router_parameters(self) -> list[Tensor]:
        routers = (self.expert_router, self.depth_router)
        return [parameter for router in routers if router is not None for parameter in router.parameters()]

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        recipe = deep_recipe(shape)
        model, train = recipe["model"], recipe["train"]
        small, large = shape.rows < 100_000, shape.rows > 2_000_000
        # A row costs the square of its width, so the more fields there are, the shorter each vector.
        fitting = (640 if large else 320) // len(shape.fields)
        model["embedding_dim"] = min(max(fitting, 2), model["embedding_dim"])
        model["dropout"] = 0.5 if small else 0.1 if large else 0.23
        train["lr"], train["embedding_l2"] = min(train["lr"], 0.0025), 1.6 * train["embedding_l2"]
        train["epochs"] = min(round((1.3 if large else 1.5) * train["epochs"]), 8 if small else 9)
        train["average_epochs"] *= max(1, train["epochs"] / 4)
        # Few rows of a batch reach the last layers, which need enough for their statistics.
        train["batch_size"] = max(train["batch_size"], 128)
        return recipe

    def _choose(self, x0: Tensor) -> tuple[Route, Route]:
        """Each row's experts, layers x experts x B, and its exit, layers x B."""
        config, rows, losses = self.config, x0.shape[0], []
        if self.depth_router is None:
            last = (
                torch.arange(config.layers, device=x0.device)[:, None].expand(-1, rows) == config.layers - 1
            )
            exits = Route(last.float(), last)
        else:
            scores = self.depth_router(x0.detach())[0]
            exits = Route.best(scores, 1)
            if self.training and scores.requires_grad:
                load = load_loss(scores, exits.chosen, config.depth_shares())
                losses.append(config.depth_load_weight * load)
        if self.expert_router is None:
            equal = x0.new_full((config.layers, len(config.experts), rows), 1 / len(config.experts))
            experts = Route(equal, equal > 0)
        else:
            k = self.training_k if self.training else config.k
            scores = self.expert_router(x0.detach())
            experts = Route.best(scores, k)
            if self.training and scores.requires_grad:
                used = experts.chosen & _reached(exits)[:, None]
                losses.append(config.expert_load_weight * load_loss(scores, used, config.expert_shares(k)))
        if self.training:
            self._load_losses = losses
        return experts, exits

    def _sparse(self, x0: Tensor, experts: Route, exits: Route) -> Tensor:
        # With the deepest rows first, those that go on are always a prefix.
        order = _depth(exits).argsort(descending=True, stable=True)
        x = x0 = x0.index_select(0, order)
        gates, chosen = (part.index_select(2, order) for part in experts)
        logits = [x0.new_empty(0)]
        for depth, leaving in enumerate(exits.chosen.sum(dim=1).tolist()):
            if not (rows := len(x)):
                break
            x = self.layers[depth](x, x0, Route(gates[depth, :, :rows], chosen[depth, :, :rows]))
            if leaving:
                x, left = x.split([rows - leaving, leaving])
                logits.insert(0, self._logits(depth, left))
        return x0.new_empty(len(x0)).index_copy(0, order, torch.cat(logits)) * exits.gates.sum(dim=0)

    def _masked(self, x0: Tensor, experts: Route, exits: Route) -> Tensor:
        """The same logits from running everything, for graphs whose shapes cannot follow the data."""
        x, logits = x0, torch.zeros_like(x0[:, 0])
        for depth, layer in enumerate(self.layers):
            x = layer(x, x0, Route(experts.gates[depth], experts.chosen[depth]), masked=True)
            if self.config.routes_depth or depth == len(self.layers) - 1:
                logits = logits + self._logits(depth, x) * exits.gates[depth]
        return logits

    def _logits(self, depth: int, x: Tensor) -> Tensor:
        with full_precision(x):
            return self.heads[depth if self.config.routes_depth else 0](x)


def routing_of(network: Network, ids: Tensor, values: Tensor) -> Routing | None:
    """Where a network in evaluation mode sends these rows. None if it is not an AdaEnsemble."""
    if not isinstance(network.architecture, AdaEnsemble):
        return None
    with torch.no_grad():
        return network.architecture.routing(network.embed(ids, values))


def _reached(exits: Route) -> Tensor:
    """Whether each row enters each layer, layers x B."""
    return torch.arange(len(exits.chosen), device=exits.chosen.device)[:, None] <= _depth(exits)


def _depth(exits: Route) -> Tensor:
    return (exits.chosen * torch.arange(len(exits.chosen), device=exits.chosen.device)[:, None]).sum(dim=0)

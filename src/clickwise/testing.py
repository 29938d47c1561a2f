"""The contract that every model keeps, as checks that you can run on your own.

`check_model("my_model")` runs them all. With pytest, parametrise a test over `CHECKS`.
Each check takes a model's name and, optionally, `model` settings; it raises AssertionError on a breach.
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from clickwise.fields import Field
from clickwise.models import EmbeddingConfig, Network
from clickwise.models.recipes import DataShape
from clickwise.models.registry import architecture_of, parse_model_config
from clickwise.pipeline.model import load
from clickwise.pipeline.train import train
from clickwise.random_rows import random_batch

ModelSettings = Mapping[str, Any] | None

FIELDS = (
    Field("item", size=12),
    Field("item_history", "list", width=6, shares="item", timed=True),
    Field("user", size=9),
    Field("price", "value", size=3),
    Field("tags", "list", size=7, width=3),
    Field("picture", "vector", width=4),
    Field("site", size=5),
)
"""Every kind of field."""
_SMALL = {"embedding_dim": 8, "hidden": (16, 8), "init_std": 0.3}


def check_model(name: str, settings: ModelSettings = None) -> None:
    """Run every check."""
    for check in CHECKS:
        check(name, settings)


def check_training(name: str, settings: ModelSettings = None, *, linear: bool = False) -> None:
    """On its default recipe it learns a planted interaction (if `linear`, it does not), and it reloads."""
    log, held_out = planted_log(3000, seed=0), planted_log(500, seed=1)
    config = {"model": dict(settings or {})}
    model = train(log, label="click", model=name, valid=held_out, config=config, callbacks=())
    unseen = planted_log(1000, seed=2)
    auc = model.evaluate(unseen)["auc"]
    _expect(auc < 0.6 if linear else auc > 0.85, name, f"has AUC {auc:.3f} on an interaction worth 0.95")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        change = np.abs(load(Path(folder) / "model").predict(unseen) - model.predict(unseen)).max()
    _expect(change < 1e-6, name, f"scores differently, by {change:.2g}, once saved and loaded")


def check_gradients(name: str, settings: ModelSettings = None) -> None:
    """Every parameter gets a finite gradient that is not all zero, in fp32 and under bf16."""
    for reduced in (False, True):
        network = small_network(name, settings)
        network.architecture.begin_step(0.0, 0.0)
        ids, values = random_batch(FIELDS, 128)
        with torch.autocast("cpu", torch.bfloat16, enabled=reduced):
            logits = network(ids, values)
        _expect(logits.dtype == torch.float32, name, f"returns {logits.dtype} logits, not float32")
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, (ids[:, 0] % 2).float())
        penalty = network.architecture.penalty()
        (loss if penalty is None else loss + penalty).backward()
        for key, parameter in network.named_parameters():
            gradient = torch.zeros(()) if parameter.grad is None else parameter.grad.to_dense()
            _expect(
                bool(gradient.any() & gradient.isfinite().all()), name, f"has no usable gradient for {key}"
            )


def check_rows_are_independent(name: str, settings: ModelSettings = None) -> None:
    """A row's score is the same alone, in a batch, in another order, and every time."""
    network, (ids, values) = small_network(name, settings), random_batch(FIELDS, 24)
    network(ids, values)  # Moves any running statistics off their starting values.
    with torch.inference_mode():
        together = network.eval()(ids, values)
        _expect(torch.equal(together, network(ids, values)), name, "scores at random in evaluation mode")
        alone = torch.cat([network(ids[i : i + 1], values[i : i + 1]) for i in range(6)])
        backwards = network(ids.flip(0), values.flip(0)).flip(0)
    same = _close(alone, together[:6]) and _close(backwards, together)
    _expect(same, name, "gives a row a score that depends on its batch")


def check_few_fields_and_rows(name: str, settings: ModelSettings = None) -> None:
    """It trains on one to three fields, and on a batch of one row."""
    for count in range(1 + architecture_of(name).needs_history, 4):
        network = small_network(name, settings, FIELDS[:count])
        for rows in (1, 5):
            logits = network(*random_batch(network.fields, rows))
            fine = logits.shape == (rows,) and bool(logits.isfinite().all())
            _expect(fine, name, f"does not give one finite logit a row on {count} fields")
            logits.sum().backward()


def check_seed(name: str, settings: ModelSettings = None) -> None:
    """The same seed gives the same weights and the same training pass."""
    first, second = (small_network(name, settings)(*random_batch(FIELDS, 16)) for _ in range(2))
    _expect(torch.equal(first, second), name, "has randomness that does not come from PyTorch's generator")


def check_declarations(name: str, settings: ModelSettings = None) -> None:
    """What its configuration declares is true, so that a study merges only runs that are the same."""
    network = small_network(name, settings)
    config, architecture = network.config, network.architecture
    for rows in (1_000, 100_000, 100_000_000):
        sized = set(architecture.recipe(DataShape(rows, FIELDS)).get("model", {}))
        undeclared = sorted((sized & set(type(config).model_fields)) - config.follows_data)
        _expect(not undeclared, name, f"has a recipe that sets {undeclared}: add them to `follows_data`")
    if isinstance(config, EmbeddingConfig):
        x = network.embedding(*random_batch(FIELDS, 8))
        fields, deep = (x.fields.detach().clone().requires_grad_() for _ in range(2))
        architecture(x._replace(fields=fields, deep=deep)).sum().backward()
        both = fields.grad is not None and deep.grad is not None
        _expect(both == config.two_streams, name, f"needs a Config whose `two_streams` is {both}")


def check_export(name: str, settings: ModelSettings = None) -> None:
    """It can be traced for any number of rows, as the export to ONNX needs."""
    network = small_network(name, settings).eval().requires_grad_(False)
    rows = {0: torch.export.Dim("rows")}
    program = torch.export.export(network, random_batch(FIELDS, 5), dynamic_shapes=(rows, rows))
    batch = random_batch(FIELDS, 11, seed=1)
    _expect(_close(program.module()(*batch), network(*batch)), name, "scores differently once traced")


CHECKS = (
    check_gradients,
    check_rows_are_independent,
    check_few_fields_and_rows,
    check_seed,
    check_declarations,
    check_training,
    check_export,
)


def small_network(name: str, settings: ModelSettings = None, fields: Sequence[Field] = FIELDS) -> Network:
    """The model at a small size, with embeddings large enough for every term to matter. It seeds PyTorch."""
    known = architecture_of(name).Config.model_fields
    small = {key: value for key, value in _SMALL.items() if key in known}
    torch.manual_seed(0)
    return Network(parse_model_config({**small, **(settings or {}), "name": name}), fields)


def planted_log(rows: int, seed: int) -> pa.Table:
    """Users click on items of their own parity, bar 5% noise. No column tells anything by itself."""
    rng = np.random.default_rng(seed)
    user, item = rng.integers(6, size=(2, rows))
    return pa.table(
        {
            "click": ((user + item) % 2 == 0) ^ (rng.random(rows) < 0.05),
            "user": [f"user{number}" for number in user],
            "item": [f"item{number}" for number in item],
            "item_history": [
                [f"item{n}" for n in rng.integers(6, size=k)] for k in rng.integers(4, size=rows)
            ],
            "price": rng.random(rows),
        }
    )


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-5)


def _expect(holds: bool, name: str, otherwise: str) -> None:
    if not holds:
        raise AssertionError(f"The model '{name}' {otherwise}.")

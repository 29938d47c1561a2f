"""From prepared rows to a model."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from clickwise.data.prepare import Prepared
from clickwise.errors import UserError
from clickwise.models.cost import count_flops, count_parameters
from clickwise.pipeline.auto import search
from clickwise.pipeline.blending import Blend, fit_blend
from clickwise.pipeline.config import AUTO, Config
from clickwise.pipeline.counting import Counter
from clickwise.pipeline.member import Run, Task, Trained, train_member
from clickwise.pipeline.model import Model
from clickwise.pipeline.scorer import Member
from clickwise.settings import merge
from clickwise.training import metrics

_COST_ROWS = 256
UNWATCHED = Run()


def fit(prepared: Prepared, config: Config, run: Run = UNWATCHED, *, base: Model | None = None) -> Model:
    """Train, blend and calibrate the networks that `config` asks for, or continue those of `base`."""
    started = time.monotonic()
    plain = Task(prepared.encoder.fields, prepared.train, prepared.valid)
    counter = Counter(plain, config.counts, base.counts if base else None)
    reasons: list[str] = []
    if base is not None:
        trained = _continue(base, counter, config, run)
    elif config.model.name == AUTO:
        trained, reasons = search(counter, config, run)
    else:
        task = counter.counted(config.train.seed) if config.counts.enabled else plain
        trained = [train_member(config.model.name, task, config, run, seconds=run.seconds_left())]

    logits = np.column_stack([one.valid_logits for one in trained])
    blend = fit_blend(logits, plain.valid, plain.train)
    if not config.train.calibrate:
        blend = Blend(blend.weights / blend.weights.sum(), 0.0)
    weighted = list(zip(trained, blend.weights.tolist(), strict=True))
    members = [Member(one.name, one.network, weight) for one, weight in weighted if weight]
    counts = counter.counts if any(member.has_counts(plain.fields) for member in members) else None
    model = Model(prepared.encoder, members, blend.bias, counts)

    main = trained[int(blend.weights.argmax())]
    valid_scores = blend.probabilities(logits)
    if main.precision != "fp32":
        valid_scores = model.score(plain.valid)
    results = {"valid": metrics.evaluate(plain.valid.clicks, valid_scores, plain.valid.weights), "test": None}
    if (test := prepared.test) is not None:
        results["test"] = metrics.evaluate(test.clicks, model.score(test), test.weights)
    sample = model.inputs(plain.valid[:: 1 + len(plain.valid) // _COST_ROWS])
    ids, values = torch.tensor(sample.ids), torch.tensor(sample.values)
    model.summary = {
        "model": base.summary["model"] if base else config.model.name,
        "epochs": math.ceil(main.progress.history[-1]["epoch"]),
        "seconds": time.monotonic() - started,
        "metrics": results,
        "parameters": sum(count_parameters(member.network) for member in members),
        "flops": sum(count_flops(member.network, ids, values) for member in members),
        "precision": main.precision,
        "rows": {"train": len(plain.train), "valid": len(plain.valid)},
        "members": [_describe(one, weight) for one, weight in weighted],
        "counts": [list(names) for names in counts.combinations] if counts else [],
        "reasons": reasons,
        "history": main.progress.history,
        "config": config.given() if len(trained) > 1 else main.config.given(),
        "notices": list(prepared.notices),
    }
    return model


def _continue(base: Model, counter: Counter, config: Config, run: Run) -> Sequence[Trained]:
    _refuse_other_architecture(base, config)
    trained = []
    for i, member in enumerate(base.members):
        counted = member.has_counts(base.encoder.fields)
        task = counter.counted(config.train.seed + i) if counted else counter.plain
        model = member.network.config.model_dump(mode="json")
        own = Config.parse(merge(config.given() | {"model": model}, {"counts.enabled": counted}))
        seconds = run.seconds_left(share=1 / (len(base.members) - i))
        trained.append(train_member(member.name, task, own, run, seconds=seconds, base=member.network))
    return trained


def _refuse_other_architecture(base: Model, config: Config) -> None:
    given = config.given()["model"]
    name = given.pop("name")
    if name not in (AUTO, base.summary["model"]):
        raise UserError(
            f"The model to continue is '{base.summary['model']}', not '{name}'. Leave out --model."
        )
    for member in base.members:
        saved = {"model": member.network.config.model_dump(mode="json")}
        wanted = merge(saved, {"model": given})["model"]
        if changed := [key for key, value in saved["model"].items() if wanted[key] != value]:
            raise UserError(
                f"A warm start keeps the saved architecture, in which model.{changed[0]} is "
                f"{saved['model'][changed[0]]}. Leave that setting out, or train from scratch."
            )


def _describe(trained: Trained, weight: float) -> dict[str, Any]:
    best = next(check for check in trained.progress.history if check["step"] == trained.progress.best_step)
    scores = {key: best[key] for key in ("epoch", "valid_auc", "valid_logloss")}
    return {"name": trained.name, "weight": weight, **scores}

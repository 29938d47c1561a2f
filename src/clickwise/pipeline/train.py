"""From a raw log to a model, in one call."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clickwise.data.prepare import prepare
from clickwise.errors import UserError
from clickwise.files import fingerprint
from clickwise.pipeline import folder, resuming
from clickwise.pipeline.config import Config, build_config
from clickwise.pipeline.diagnostics import diagnose
from clickwise.pipeline.fit import fit
from clickwise.pipeline.given import ConfigSource
from clickwise.pipeline.member import Run
from clickwise.pipeline.model import Model, load
from clickwise.pipeline.notices import log_notices
from clickwise.training.events import Callback, Event, Notice
from clickwise.training.loop import Diverged
from clickwise.training.ranks import Ranks

_TRAINING_SHARE, _LEAST_RESERVE = 0.9, 0.7
"""The rest of a time budget, and these seconds, go to blending, the test rows, diagnostics and saving."""


def train(
    data: Any,
    *,
    label: str | None = None,
    model: str | None = None,
    valid: Any = None,
    test: Any = None,
    config: Config | ConfigSource = None,
    seed: int | None = None,
    time_budget: float | None = None,
    warm_start: Model | str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    callbacks: Sequence[Callback] = (log_notices,),
) -> Model:
    """Train a calibrated model on a click log.

    Args:
        data: A path, a glob, a pandas, Polars or Arrow frame, or a list of dicts.
        label: The click column. It is found by its name if left out.
        model: One of `clickwise models`.
        valid: Rows for early stopping and calibration. Without them, some of `data` are held out.
        test: Rows that are only scored, for `summary["metrics"]["test"]`.
        config: Settings, as a mapping or the path of a YAML file. `label`, `model` and `seed` override it.
        seed: The same seed, data and machine give the same weights on a CPU.
        time_budget: Seconds after which to return the best model so far.
        warm_start: A model, or its folder, to continue on this data.
        out: A folder to save the model in. Training then keeps checkpoints.
        overwrite: Replace a model that is already in `out`.
        resume: Continue from the checkpoints of an interrupted run with the same `out`.
        callbacks: Functions that are called with each `clickwise.training.events.Event`.
    """
    started, ranks = time.monotonic(), Ranks.from_environment()

    def callback(event: Event) -> None:
        for one in callbacks if ranks.leads else ():
            one(event)

    settings = build_config(
        config.given() if isinstance(config, Config) else config, label=label, model=model, seed=seed
    )
    destination = None if out is None else Path(out)
    if time_budget is not None and not 0 < time_budget < float("inf"):
        raise UserError(f"The time budget must be a positive number of seconds, not {time_budget}.")
    if destination is None and resume:
        raise UserError("Resuming needs `out`, the folder that the interrupted run was to save its model in.")
    if destination is not None:
        folder.check_destination(destination, overwrite=overwrite or resume)
    base = warm_start if isinstance(warm_start, Model | None) else load(warm_start)
    prepared = prepare(data, settings.data, valid, test, base=base.encoder if base else None)
    for notice in prepared.notices:
        callback(Notice(notice))

    identity = [prepared.key, settings.identity(), base.summary.get("run") if base else None]
    run_id = fingerprint(identity)[:16]
    checkpoints = None
    if destination is not None:
        if resume and resuming.is_finished(destination, run_id):
            callback(Notice(f"This run has already finished: its model is in {destination}."))
            return load(destination)
        folder.check_destination(destination, overwrite=overwrite)
        checkpoints = resuming.claim_checkpoints(destination, run_id, resume=resume, overwrite=overwrite)

    deadline = None if time_budget is None else started + _TRAINING_SHARE * time_budget - _LEAST_RESERVE
    try:
        trained = fit(prepared, settings, Run(callback, checkpoints, deadline, ranks), base=base)
    except Diverged:
        if destination is not None and ranks.leads:
            resuming.discard_checkpoints(destination)
        raise
    if ranks.leads:
        diagnostics = diagnose(trained, prepared.valid)
        trained.summary |= {"seconds": time.monotonic() - started, "run": run_id, "diagnostics": diagnostics}
        if destination is not None:
            trained.save(destination, overwrite=overwrite)
            resuming.discard_checkpoints(destination)
    return trained

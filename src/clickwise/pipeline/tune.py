"""Searching for one model's best settings, with Optuna."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from clickwise.data.prepare import prepare
from clickwise.errors import UserError, import_extra
from clickwise.files import atomic_file, fingerprint
from clickwise.models.recipes import DataShape
from clickwise.pipeline.config import AUTO, Config, build_config
from clickwise.pipeline.fit import fit
from clickwise.pipeline.given import ConfigSource
from clickwise.pipeline.notices import log_notices
from clickwise.settings import merge
from clickwise.training.events import Callback, Notice
from clickwise.training.loop import Diverged

_HEADING = "# Written by 'clickwise tune'."


def tune(
    data: Any,
    *,
    model: str | None = None,
    out: str | os.PathLike[str],
    label: str | None = None,
    valid: Any = None,
    config: ConfigSource = None,
    seed: int | None = None,
    trials: int = 30,
    callbacks: Sequence[Callback] = (log_notices,),
) -> dict[str, Any]:
    """Search around the model's defaults for the best validation score, and write the settings to `out`.

    Settings in `config` stay fixed. Trials are kept beside `out`, so a second call runs only those that
    are missing. Returns the best trial's `config` and `metrics`, and the number of `trials`.
    """
    optuna = import_extra("optuna", "tune")
    fixed, path = build_config(config, label=label, model=model, seed=seed), Path(out)
    if fixed.model.name == AUTO:
        raise UserError("Name the model to tune, such as --model deepfm. 'auto' chooses its own settings.")
    if trials < 1:
        raise UserError(f"The number of trials must be at least 1, not {trials}.")
    if path.is_dir() or (path.exists() and not _was_written_here(path)):
        raise UserError(f"{path} exists, and was not written by 'clickwise tune'. Choose another --out.")
    prepared = prepare(data, fixed.data, valid)
    shape = DataShape.of(prepared.train, prepared.encoder.fields, counted=fixed.counts.enabled)
    space, start = _space(optuna.distributions, fixed, fixed.for_data(shape))
    monitor = fixed.train.monitor
    if monitor == "auc" and prepared.valid.clicks.min() == prepared.valid.clicks.max():
        raise UserError("The validation rows have only one class, so trials cannot be ranked by AUC.")
    name = fingerprint([prepared.key, fixed.identity()])

    def say(text: str) -> None:
        for callback in callbacks:
            callback(Notice(text))

    for notice in prepared.notices:
        say(notice)
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = path.with_name(f"{path.name}.trials.db")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        storage=f"sqlite:///{quote(str(journal))}",
        study_name=name,
        direction="maximize" if monitor == "auc" else "minimize",
        load_if_exists=True,
    )
    states = optuna.trial.TrialState
    while (done := len(study.get_trials(states=(states.COMPLETE, states.FAIL)))) < trials:
        study.sampler = optuna.samplers.TPESampler(seed=(fixed.train.seed + done) % 2**32, n_startup_trials=6)
        if not done:
            study.enqueue_trial(start)
        trial = study.ask(space)
        settings = Config.parse(merge(_as_settings(trial.params), fixed.given())).for_data(shape)
        try:
            results = fit(prepared, settings).summary["metrics"]["valid"]
        except Diverged as error:
            study.tell(trial, state=states.FAIL)
            say(f"trial {done + 1} of {trials}: {error}")
            continue
        trial.set_user_attr("result", {"config": settings.given(), "metrics": results})
        study.tell(trial, results[monitor])
        say(
            f"trial {done + 1} of {trials}: valid AUC {results['auc']:.4f}, log loss {results['logloss']:.4f}"
        )
        _write_best(study, path)
    if not study.get_trials(states=(states.COMPLETE,)):
        raise UserError("Every trial failed. Check the settings that you fixed, train.lr above all.")
    return _write_best(study, path) | {"trials": done}


def _space(kinds: Any, fixed: Config, defaults: Config) -> tuple[dict[str, Any], dict[str, Any]]:
    """The distribution of each setting that the model has and the user left open, and its default."""
    train, model = defaults.train, defaults.model.model_dump()
    l2 = max(train.embedding_l2, 1e-8)
    around = {
        "train.lr": (kinds.FloatDistribution(train.lr / 5, train.lr * 3, log=True), train.lr),
        "train.embedding_l2": (kinds.FloatDistribution(l2 / 30, l2 * 10, log=True), l2),
        "train.epochs": (kinds.IntDistribution(1, 3 * train.epochs, log=True), train.epochs),
    }

    def choice(default: Any, *others: Any) -> tuple[Any, Any]:
        return kinds.CategoricalDistribution(list(dict.fromkeys([default, *others]))), default

    around["train.batch_size"] = choice(train.batch_size, max(train.batch_size // 2, 1), train.batch_size * 2)
    if "embedding_dim" in model:
        around["model.embedding_dim"] = choice(model["embedding_dim"], 8, 16, 32)
    if "dropout" in model:
        around["model.dropout"] = kinds.FloatDistribution(0, max(0.5, model["dropout"])), model["dropout"]
    if model.get("hidden"):
        widths = [list(model["hidden"]), [128, 64], [256, 128], [400, 400], [400, 400, 400]]
        around["model.hidden"] = choice(*map(json.dumps, widths))
    given = {f"{section}.{key}" for section, keys in fixed.given().items() for key in keys}
    open_ = {key: pair for key, pair in around.items() if key not in given}
    return {key: pair[0] for key, pair in open_.items()}, {key: pair[1] for key, pair in open_.items()}


def _as_settings(parameters: dict[str, Any]) -> dict[str, Any]:
    """Optuna's choices are scalars, so a list of widths travels as JSON."""
    return {key: json.loads(value) if isinstance(value, str) else value for key, value in parameters.items()}


def _write_best(study: Any, path: Path) -> dict[str, Any]:
    best: dict[str, Any] = study.best_trial.user_attrs["result"]
    sections = {name: section for name, section in best["config"].items() if section}
    scores = f"Validation AUC {best['metrics']['auc']:.4f}, log loss {best['metrics']['logloss']:.4f}."
    with atomic_file(path) as draft:
        draft.write_text(
            f"{_HEADING} {scores}\n{yaml.safe_dump(sections, sort_keys=False)}", encoding="utf-8"
        )
    return best


def _was_written_here(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEADING)) in (_HEADING.encode(), b"")

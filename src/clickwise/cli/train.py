"""`clickwise train`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from clickwise.cli import options
from clickwise.cli.output import print_json, print_metrics, print_table


def train(
    data: Annotated[list[str], Argument(help="The log: files, folders or globs, or a public set's name.")],
    out: Annotated[Path, Option(help="The folder to save the model in.")],
    label: options.Label = None,
    valid: options.Valid = None,
    test: Annotated[str | None, Option(help="A log that is only scored.")] = None,
    model: Annotated[str | None, Option(help="One of 'clickwise models'.")] = None,
    config: options.ConfigFile = None,
    set_: options.Assignments = None,
    seed: options.Seed = None,
    json: options.Json = False,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run.")] = False,
    warm_start: Annotated[Path | None, Option(help="A saved model to continue on this log.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in --out.")] = False,
    time_budget: Annotated[float | None, Option(help="Seconds after which to keep the best so far.")] = None,
) -> None:
    """Train a calibrated model on a click log, and save it."""
    started = time.monotonic()
    from clickwise.cli.datasets import downloading
    from clickwise.cli.progress import training_progress
    from clickwise.data.public import benchmark, find_data_set
    from clickwise.pipeline.config import build_config
    from clickwise.pipeline.given import parse_assignments
    from clickwise.pipeline.train import train as train_model
    from clickwise.training.ranks import Ranks

    settings = build_config(config, parse_assignments(set_ or ()), label=label, model=model, seed=seed)
    if len(data) == 1 and find_data_set(data[0]) and not Path(data[0]).exists():
        with downloading(data[0]) as progress:
            public = benchmark(data[0], settings.model.name, progress)
        settings = build_config(public.settings, settings.given())
        data, test = [str(public.train)], test or str(public.test)
        valid = str(public.valid) if public.valid and not valid else valid
    if time_budget is not None and time_budget > 0:
        time_budget = max(time_budget - (time.monotonic() - started), 1e-3)
    with training_progress() as callback:
        trained = train_model(
            data,
            valid=valid,
            test=test,
            config=settings,
            time_budget=time_budget,
            warm_start=warm_start,
            out=out,
            overwrite=overwrite,
            resume=resume,
            callbacks=[callback],
        )
    if not Ranks.from_environment().leads:
        return
    if json:
        print_json({key: value for key, value in trained.summary.items() if key != "diagnostics"})
    else:
        print_summary(trained.summary)
        print(f"Saved in {out}")


def print_summary(summary: dict[str, Any]) -> None:
    if len(summary["members"]) > 1:
        rows = [(m["name"], m["valid_auc"], f"{m['weight']:.2f}") for m in summary["members"]]
        print_table(["network", "valid AUC", "weight"], rows)
    for reason in summary["reasons"]:
        print(reason)
    print(
        f"{summary['model']}: {summary['epochs']} epochs in {summary['seconds']:.1f} s, "
        f"{summary['parameters']:,} parameters, {summary['flops']:,.0f} FLOPs a row"
    )
    print_metrics({split: results for split, results in summary["metrics"].items() if results})

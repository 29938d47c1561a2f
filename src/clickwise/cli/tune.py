"""`clickwise tune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from clickwise.cli import options
from clickwise.cli.output import print_json, print_metrics


def tune(
    data: options.Logs,
    out: Annotated[Path, Option(help="The YAML file to write, for 'train --config'.")],
    model: Annotated[str | None, Option(help="The model to tune.")] = None,
    label: options.Label = None,
    valid: options.Valid = None,
    config: options.ConfigFile = None,
    set_: options.Assignments = None,
    seed: options.Seed = None,
    trials: Annotated[int, Option(help="Trials in all, those of earlier runs included.")] = 30,
    json: options.Json = False,
) -> None:
    """Search for one model's best settings. Run it again to resume."""
    from clickwise.cli.progress import print_notices
    from clickwise.pipeline.config import build_config
    from clickwise.pipeline.given import parse_assignments
    from clickwise.pipeline.tune import tune as search

    fixed = build_config(config, parse_assignments(set_ or ()), label=label, model=model, seed=seed)
    best = search(data, out=out, valid=valid, config=fixed.given(), trials=trials, callbacks=[print_notices])
    if json:
        print_json(best)
    else:
        print_metrics({"valid": best["metrics"]})
        print(f"The best of {best['trials']} trials is in {out}")

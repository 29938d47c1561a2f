"""`clickwise compare`."""

from pathlib import Path
from typing import Annotated

import typer

from clickwise.cli.options import Json
from clickwise.cli.output import print_json, print_table

_METRICS = {"auc": "AUC", "logloss": "log loss"}


def compare(
    a: Annotated[Path, typer.Argument(metavar="DIR_A", help="A model's folder.")],
    b: Annotated[Path, typer.Argument(metavar="DIR_B", help="Another model's folder.")],
    data: Annotated[str, typer.Argument(help="Labelled rows that neither model has seen.")],
    as_json: Json = False,
) -> None:
    """Say whether two models differ on the same rows, with paired intervals."""
    from clickwise.study.compare import compare
    from clickwise.study.wording import p_text, signed

    result = compare(a, b, data)
    if as_json:
        print_json(result)
        return
    scores = {name: result[key] for key, name in _METRICS.items()}
    rows = [
        (
            name,
            one["a"],
            one["b"],
            signed(one["difference"]),
            f"{signed(one['low'])} to {signed(one['high'])}",
        )
        for name, one in scores.items()
    ]
    print_table(["", "A", "B", "B - A", "95% interval"], rows)
    print()
    for name, one in scores.items():
        winner = {"a": f"A ({a})", "b": f"B ({b})"}.get(one["better"])
        verdict = (
            f"{winner} has the better {name}"
            if winner
            else f"The difference in {name} cannot be told from noise"
        )
        print(f"{verdict} ({p_text(one['p'])}).")
    weighted = "weighted " * result["weighted"]
    print(f"It holds for these two models on {result['rows']:,} {weighted}rows. A study also varies seeds.")

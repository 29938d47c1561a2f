"""`clickwise models`."""

from clickwise.cli import options
from clickwise.cli.output import print_json, print_table


def models(json: options.Json = False) -> None:
    """List the models. With --json, their settings too."""
    from clickwise.pipeline.config import describe_models

    described = describe_models()
    if json:
        print_json(described)
    else:
        print_table(["name", "what it is"], ((model["name"], model["description"]) for model in described))

"""`clickwise inspect`"""

from clickwise.cli.options import Assignments, ConfigFile, Label, Log


def inspect(
    data: Log, label: Label = None, config: ConfigFile = None, assignments: Assignments = None
) -> None:
    """Show each column's inferred role and why, as YAML that --config accepts."""
    from clickwise.data.describe import describe
    from clickwise.data.prepare import prepare
    from clickwise.pipeline.config import build_config, parse_assignments

    settings = build_config(config, parse_assignments(assignments or ()), label=label)
    print(describe(prepare(data, settings.data)))

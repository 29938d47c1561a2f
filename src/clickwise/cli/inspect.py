"""`clickwise inspect`"""

from clickwise.cli.options import Assignments, ConfigFile, Label, Log


def inspect(
    data: Log, label: Label = None, config: ConfigFile = None, assignments: Assignments = None
) -> None:
    """Show each column's inferred role and why, as YAML that --config accepts."""
    from clickwise.data.config import DataConfig
    from clickwise.data.describe import describe
    from clickwise.data.prepare import prepare
    from clickwise.pipeline.given import gather_settings, parse_assignments

    settings = gather_settings(config, parse_assignments(assignments or ()), label=label)
    print(describe(prepare(data, DataConfig.parse(settings["data"], "data"))))

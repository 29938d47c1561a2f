from pathlib import Path

from clickwise.data.bars_recipes import RECIPES, bars_settings
from clickwise.pipeline.config import build_config
from clickwise.study.config import read_study
from clickwise.study.grid import expand

STUDY = Path(__file__).parents[2] / "benchmarks" / "studies" / "bars_frappe.yaml"


def test_the_study_file_holds_the_published_recipes():
    configs = {point.config.model.name: point.config for point in expand(read_study(STUDY)[0]).points}
    assert set(configs) == set(RECIPES["Frappe_x1"])
    for name, config in configs.items():
        published = build_config(bars_settings("Frappe_x1", name, []), model=name)
        assert (config.model.identity(), config.train) == (published.model.identity(), published.train)

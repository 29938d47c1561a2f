import pytest
import small

from clickwise.errors import UserError
from clickwise.models.recipes import DataShape
from clickwise.pipeline.config import Config, build_config
from clickwise.pipeline.given import parse_assignments


def test_the_file_then_assignments_then_options(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("model: {name: dnn, dropout: 0.3}\ntrain: {lr: 1e-2, epochs: 9, seed: 1}\n")
    config = build_config(
        file, parse_assignments(["train.epochs=3", "model.hidden=[8, 4]"]), model="dcn", seed=5
    )
    assert config.given()["model"] == {"name": "dcn", "dropout": 0.3, "hidden": [8, 4]}
    assert config.given()["train"] == {"lr": 0.01, "epochs": 3, "seed": 5}


def test_column_names_that_look_like_other_things_stay_text(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "\ufeffdata:\r\n  ignore: [no, 007, 2024-01-01, 5]\r\n", encoding="utf-8"
    )
    assert build_config(tmp_path / "c.yaml").data.ignore == ("no", "007", "2024-01-01", "5")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epoch: 3}", "Did you mean 'epochs'"),
        ("epochs: 3", "Did you mean 'train.epochs'"),
        ("trian: {epochs: 3}", "Did you mean 'train'"),
        ("model: {name: deepfn}", "Did you mean 'deepfm'"),
        ("model: {name: dnn, attention: {knd: mean}}", "Did you mean 'kind'"),
        ("train: {lr: -1}", r"train\.lr.*greater than 0"),
        ("train: {lr: 1}\ntrain: {epochs: 2}", "'train' stands twice"),
        ("train: [1", "not valid YAML"),
        ("train: 3", "must hold settings"),
        ("- 1", "must hold sections"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        build_config(tmp_path / "c.yaml")


def test_defaults_follow_the_size_and_yield_to_the_user():
    config = Config.parse({"model.name": "deepfm", "train.lr": 0.5})
    few, many = (config.for_data(DataShape(rows, small.FIELDS)).train for rows in (5_000, 5_000_000))
    assert few.lr == many.lr == 0.5
    assert few.batch_size < many.batch_size
    assert few.embedding_l2 > many.embedding_l2

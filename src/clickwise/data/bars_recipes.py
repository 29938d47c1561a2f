"""The settings with which BARS (Zhu et al., 2022) got its published scores."""

import re
from collections.abc import Sequence
from typing import Any

from clickwise.data.source import LABEL_NAMES

Recipe = tuple[float, dict[str, Any]]
"""`train.embedding_l2`, and the model's settings."""

_TRAIN = {"batch_size": 4096, "lr": 0.001, "schedule": "plateau", "patience": 2}


def _deep(l2: float, dropout: float, batch_norm: bool, **model: Any) -> Recipe:
    common = {"embedding_dim": 10, "hidden": [400, 400, 400], "dropout": dropout, "batch_norm": batch_norm}
    return l2, common | model


RECIPES: dict[str, dict[str, Recipe]] = {
    "Frappe_x1": {
        "lr": (1e-5, {}),
        "fm": (5e-6, {"embedding_dim": 10}),
        "ffm": (1e-6, {"embedding_dim": 10}),
        "hofm": (1e-6, {"embedding_dim": 10, "order": 3, "shared": False}),
        "afm": (1e-5, {"embedding_dim": 10, "dropout": 0.1, "attention_width": 128}),
        "nfm": _deep(1e-4, 0.4, False),
        "dnn": _deep(0.05, 0.2, True),
        "wide_deep": _deep(0.1, 0.6, True),
        "deepfm": _deep(0.05, 0.2, True),
        "dcn": _deep(0.05, 0.2, True, cross_layers=3),
        "dcn_v2": _deep(0.05, 0.4, True, structure="parallel", cross_layers=4),
        "pnn": _deep(0.05, 0.3, False, product="inner"),
        "xdeepfm": _deep(0.1, 0.2, True, cin=[64]),
        "autoint": _deep(0.05, 0, False, hidden=[], layers=6, heads=4, width=128),
        "fibinet": _deep(0.05, 0.3, True, bilinear="all", ratio=2),
        "finalmlp": _deep(
            0.05,
            0.4,
            True,
            hidden=[400],
            hidden2=[100],
            heads=5,
            gate_hidden=[400],
            context1=["user"],
            context2=["item"],
        ),
    },
    "MovielensLatest_x1": {
        "dnn": _deep(0.005, 0.4, True),
        "deepfm": _deep(0.01, 0.3, True),
        "dcn": _deep(0.01, 0.2, True, cross_layers=4),
    },
    "Criteo_x1": {
        "dnn": _deep(1e-5, 0.1, False),
        "deepfm": _deep(1e-5, 0.1, True),
        "dcn": _deep(1e-5, 0.1, False, cross_layers=3),
    },
    "Avazu_x1": {
        "dnn": _deep(0.01, 0.1, False),
        "deepfm": _deep(0.1, 0.3, True),
        "dcn": _deep(0.05, 0.1, False, cross_layers=3),
    },
}


def bars_settings(data_set: str, model: str, columns: Sequence[str]) -> dict[str, Any]:
    """The columns as BARS encodes them and, where a recipe is known, the model and training settings."""
    numeric = [name for name in columns if data_set == "Criteo_x1" and re.fullmatch(r"I\d+", name)]
    categorical = [name for name in columns if name not in (*numeric, *LABEL_NAMES)]
    data = {"categorical": categorical, "numeric": numeric, "numbers": "value", "min_count": 1}
    if model not in RECIPES.get(data_set, {}):
        return {"data": data}
    l2, settings = RECIPES[data_set][model]
    train = {**_TRAIN, "embedding_l2": l2, "epochs": 200 if model == "hofm" else 100}
    return {"data": data, "model": {"init_std": 1e-4, **settings}, "train": train}

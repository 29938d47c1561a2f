"""Compare `auto`, with no settings, with CatBoost, LightGBM and logistic regression on the same splits.

python benchmarks/accuracy.py FOLDER [FOLDER ...] [--seeds 3] [--only auto catboost]

Each folder holds train.csv, valid.csv and test.csv, with the column `label`. clickwise is timed as a whole
process with a cold cache; the others for their `fit` call alone, on frames that are already loaded.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import describe_machine, run_command

from clickwise.data.config import DataConfig
from clickwise.data.prepare import prepare
from clickwise.training.metrics import evaluate

SPLITS = ("train", "valid", "test")


class Splits:
    """The three logs with clickwise's column types: frames for the trees, encoded for the linear model."""

    def __init__(self, folder):
        self.paths = [folder / f"{split}.csv" for split in SPLITS]
        self.prepared = prepare(self.paths[0], DataConfig(label="label"), *self.paths[1:])
        kinds = {column.name: column.kind for column in self.prepared.encoder.columns}
        self.categorical = [name for name, kind in kinds.items() if kind == "categorical"]
        frames = [pd.read_csv(path, dtype=dict.fromkeys(self.categorical, str)) for path in self.paths]
        self.labels = [frame["label"].to_numpy() for frame in frames]
        self.frames = [frame[list(kinds)].fillna(dict.fromkeys(self.categorical, "")) for frame in frames]

    def measure(self, fit, test):
        start = time.perf_counter()
        model = fit()
        seconds = time.perf_counter() - start
        return evaluate(self.labels[2], model.predict_proba(test)[:, 1]) | {"seconds": seconds}


def clickwise_model(name):
    def run(data, seed):
        train, valid, test = data.paths
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CLICKWISE_CACHE"] = f"{folder}/cache"
            arguments = ["--valid", valid, "--test", test, "--model", name, "--seed", seed, "--json"]
            seconds, printed = run_command("train", train, *arguments, "--out", f"{folder}/model")
            del os.environ["CLICKWISE_CACHE"]
        return json.loads(printed)["metrics"]["test"] | {"seconds": seconds}

    return run


def catboost(data, seed):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        cat_features=data.categorical,
        early_stopping_rounds=50,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    train, valid, test = data.frames
    return data.measure(lambda: model.fit(train, data.labels[0], eval_set=(valid, data.labels[1])), test)


def lightgbm(data, seed):
    from lightgbm import LGBMClassifier, early_stopping

    known = {name: pd.Index(data.frames[0][name].unique()) for name in data.categorical}
    train, valid, test = (
        frame.assign(**{name: values.get_indexer(frame[name]) for name, values in known.items()})
        for frame in data.frames
    )
    model = LGBMClassifier(n_estimators=1000, random_state=seed, verbose=-1)
    options = {"categorical_feature": data.categorical, "callbacks": [early_stopping(50, verbose=False)]}
    return data.measure(
        lambda: model.fit(train, data.labels[0], eval_X=(valid,), eval_y=(data.labels[1],), **options), test
    )


def logistic(data, seed):
    """scikit-learn's, on one-hot ids and bins, with its penalty chosen on the validation rows."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    one_hot = OneHotEncoder(handle_unknown="ignore").fit(data.prepared.train.ids)
    train, valid, test = (one_hot.transform(getattr(data.prepared, split).ids) for split in SPLITS)

    def fit():
        tried = [
            LogisticRegression(C=c, max_iter=500).fit(train, data.labels[0])
            for c in (0.03, 0.1, 0.3, 1, 3, 10)
        ]
        return max(tried, key=lambda model: evaluate(data.labels[1], model.predict_proba(valid)[:, 1])["auc"])

    return data.measure(fit, test)


CONTENDERS = {
    "auto": clickwise_model("auto"),
    "deepfm": clickwise_model("deepfm"),
    "catboost": catboost,
    "lightgbm": lightgbm,
    "logistic": logistic,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="for clickwise; the others run once")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()
    print(describe_machine())
    print(f"{'':22}{'AUC':>8}{'log loss':>10}{'pred/obs':>10}{'seconds':>9}")
    for folder in options.folders:
        data = Splits(folder)
        for name in options.only:
            runs = [
                CONTENDERS[name](data, seed)
                for seed in range(options.seeds if name in ("auto", "deepfm") else 1)
            ]
            auc, loss, ratio, seconds = (
                np.mean([run[key] for run in runs])
                for key in ("auc", "logloss", "predicted_over_observed", "seconds")
            )
            print(f"{folder.name:12}{name:10}{auc:8.4f}{loss:10.4f}{ratio:10.3f}{seconds:9.1f}", flush=True)

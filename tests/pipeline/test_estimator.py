import numpy as np
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import clickwise
from clickwise import CTRClassifier
from clickwise.data.synthetic import synthetic_log

QUICK = {"train.epochs": 3}
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Batches and the held-out rows are drawn by row, so a weight of 2 is not exactly two rows."
    )
}


def sample(rows, seed=0):
    frame = synthetic_log(rows, seed).to_pandas()
    return frame.drop(columns="click"), frame["click"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@parametrize_with_checks(
    [CTRClassifier("lr", config=QUICK, callbacks=())], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("CTRClassifier", CTRClassifier("lr", config=QUICK))


def test_it_is_the_model_that_train_gives(tmp_path):
    X, y = sample(1500)
    fitted = CTRClassifier("lr", config=QUICK, random_state=3).fit(X, y.map({0: "ignored", 1: "tapped"}))
    expected = clickwise.train(X.assign(click=y), model="lr", config=QUICK, seed=3).predict(X)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], expected, atol=1e-7)
    np.testing.assert_allclose(fitted.predict_proba(pl.from_pandas(X))[:, 1], expected, atol=1e-7)
    assert fitted.predict(X).tolist() == np.where(expected > 0.5, "tapped", "ignored").tolist()
    fitted.model_.save(tmp_path / "model")
    np.testing.assert_allclose(clickwise.load(tmp_path / "model").predict(X), expected, atol=1e-7)


def test_pipeline_cross_validation_and_grid_search():
    X, y = sample(6000)
    scale = ColumnTransformer([("scale", StandardScaler(), ["price"])], remainder="passthrough")
    pipeline = make_pipeline(scale, CTRClassifier("lr", config=QUICK))
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.58
    grid = {"config": [QUICK | {"train.lr": 1e-5, "train.calibrate": False}, QUICK]}
    search = GridSearchCV(CTRClassifier("lr"), grid, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"config": QUICK}


def test_weights_move_the_predicted_rate():
    X, y = sample(3000)
    weights = np.where(y, 1, 10)
    fitted = CTRClassifier("lr", config=QUICK).fit(X, y, sample_weight=weights)
    mean = np.average(fitted.predict_proba(X)[:, 1], weights=weights)
    assert mean == pytest.approx(np.average(y, weights=weights), rel=0.25)


def test_partial_fit_keeps_what_it_knew_and_learns_new_ids():
    (X, y), (later, later_y), (test, test_y) = sample(4000), sample(400, 1), sample(3000, 2)
    later.loc[later_y.to_numpy().nonzero()[0][:50], "site"] = "new.example"
    config = QUICK | {"model.hidden": [16], "model.embedding_dim": 4}
    continued = CTRClassifier("deepfm", config=config).partial_fit(X, y, [0, 1], np.ones(len(y)))
    continued.partial_fit(later, later_y)
    fresh = CTRClassifier("deepfm", config=config).fit(later, later_y)
    ours, theirs = (roc_auc_score(test_y, one.predict_proba(test)[:, 1]) for one in (continued, fresh))
    assert ours > theirs + 0.03
    new, unknown = (continued.predict_proba(test.assign(site=site))[:, 1] for site in ("new.example", "?"))
    assert new.mean() > unknown.mean()
    with pytest.raises(ValueError, match="classes"):
        continued.partial_fit(later, later_y + 1)


def test_a_feature_may_be_called_click_and_large_ids_stay_apart():
    y = np.arange(400) % 2
    rows = [[2**60 + label, 0.5 * (row % 7)] for row, label in enumerate(y.tolist())]
    config = QUICK | {"data.categorical": ["x0"]}
    assert CTRClassifier("lr", config=config).fit(rows, y).score(rows, y) == 1
    frame = pl.DataFrame({"Click": np.where(y, "a", "b"), "sample_weight": np.arange(400) % 3})
    assert CTRClassifier("lr", config=QUICK).fit(frame, y, np.ones(400)).score(frame, y) == 1

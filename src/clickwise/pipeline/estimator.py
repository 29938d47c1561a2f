"""clickwise as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from clickwise.data.config import fold
from clickwise.errors import UserError
from clickwise.pipeline.config import build_config
from clickwise.pipeline.given import ConfigSource
from clickwise.pipeline.model import Model
from clickwise.pipeline.notices import log_notices
from clickwise.pipeline.train import train
from clickwise.training.events import Callback


class CTRClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier on raw columns: ids, text, numbers, times and lists, with missing values.

    Args:
        model: One of `clickwise models`. By default that of `config`, or else `auto`.
        config: Settings, as for `clickwise.train`. An array's columns are called x0, x1 and so on.
        random_state: The seed. By default that of `config`, or else 0.
        time_budget: Seconds for each call of `fit` or `partial_fit`.
        callbacks: Functions that are called with each training event.

    Attributes:
        model_: The `clickwise.Model`, to save, serve or export. It predicts `classes_[1]`.
    """

    model_: Model

    def __init__(
        self,
        model: str | None = None,
        *,
        config: ConfigSource = None,
        random_state: int | np.random.RandomState | None = None,
        time_budget: float | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> None:
        self.model, self.config, self.random_state = model, config, random_state
        self.time_budget, self.callbacks = time_budget, callbacks

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch. A share of the rows is held out, to stop early and to calibrate."""
        return self._learn(X, y, sample_weight, None, None)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Continue the model on these rows, which must have both classes. New ids join the vocabularies."""
        return self._learn(X, y, sample_weight, classes, getattr(self, "model_", None))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        clicks = self.model_.predict(self._columns(X, reset=False))
        return np.column_stack([1 - clicks, clicks])

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Any, base: Model | None) -> Self:
        if base is None and hasattr(self, "model_"):
            del self.model_  # If this fit fails, the earlier model must not pass for it.
        if y is None:
            raise UserError("CTRClassifier requires y to be passed, but the target y is None.")
        columns = self._columns(X, reset=base is None)
        rows, y = len(next(iter(columns.values()))), column_or_1d(y, warn=True)
        if len(y) != rows:
            raise UserError(f"X has {rows:,} rows, but y has {len(y):,}.")
        found = self._classes(y, classes, base)

        seed = self.random_state
        if not isinstance(seed, Integral | None):
            seed = check_random_state(seed).randint(2**31 - 1)
        config = build_config(self.config, model=self.model, seed=None if seed is None else int(seed))
        label = base.encoder.label if base else _unused(config.data.label or "click", columns)
        settings = {"data.label": label}
        columns[label] = y == found[1]
        earlier = base.encoder.config.weight if base and not config.data.weight else None
        if sample_weight is not None or (earlier and earlier not in columns):
            settings["data.weight"] = _unused("sample_weight", columns)
            columns[settings["data.weight"]] = _weights(sample_weight, rows)
        self.model_ = train(
            columns,
            config=build_config(config.given(), settings),
            time_budget=self.time_budget,
            warm_start=base,
            callbacks=(log_notices,) if self.callbacks is None else self.callbacks,
        )
        self.classes_ = found
        return self

    def _classes(self, y: np.ndarray, declared: Any, base: Model | None) -> np.ndarray:
        check_classification_targets(y)
        found = unique_labels(y)
        if len(found) > 2:
            raise UserError(f"Only binary classification is supported. y has {len(found)} classes.")
        if len(found) < 2:
            raise UserError("y has only one class. Training needs both clicks and non-clicks.")
        for expected in (declared, self.classes_ if base else None):
            if expected is not None and set(expected) != set(found):
                raise UserError(f"y has the classes {found.tolist()}, not {np.unique(expected).tolist()}.")
        return found

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        """X's columns by name. A frame keeps each column's type, so no id passes through a float."""
        if hasattr(X, "iloc") and X.ndim == 2:
            columns = [column for _, column in X.items()]
        elif hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
            columns = pa.table(X).columns
        else:
            mixed = isinstance(X, list | tuple) and np.ndim(X) == 2 and np.asarray(X).dtype.kind != "c"
            X = np.array(X, object) if mixed else X
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            if X.dtype == object and any(isinstance(cell, Mapping) for cell in X.flat):
                raise TypeError("Each cell of the X argument must be a string, a number or a list.")
            columns = list(X.T)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if not columns:
            raise UserError("X has no columns.")
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(len(columns))])
        return dict(zip(names, columns, strict=True))


def _unused(name: str, columns: Mapping[str, Any]) -> str:
    while fold(name) in map(fold, columns):
        name += "_"
    return name


def _weights(given: Any, rows: int) -> np.ndarray:
    if given is None or np.isscalar(given):
        given = np.full(rows, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise UserError(f"sample_weight has the shape {weights.shape}, and X has {rows:,} rows.")
    if not weights.any():
        raise UserError("Sample weights must contain at least one non-zero number.")
    return weights

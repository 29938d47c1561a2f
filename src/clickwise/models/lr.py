from typing import Any

from torch import Tensor

from clickwise.models.base import Architecture, ModelConfig
from clickwise.models.recipes import DataShape, shallow_recipe
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded


@register("lr")
class LogisticRegression(Architecture):
    """Logistic regression: one weight for each id."""

    Config = ModelConfig
    uses_linear = True

    def forward(self, x: Embedded) -> Tensor:
        return x.linear

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return shallow_recipe(shape)

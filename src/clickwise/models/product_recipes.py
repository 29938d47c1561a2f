"""Default settings for models that multiply embeddings with one another."""

from typing import Any

from clickwise.models.recipes import DataShape, deep_recipe, shallow_recipe
from clickwise.nn.pairs import pair_count
from clickwise.settings import merge

_PAIR_NUMBERS = 3000
"""About how many numbers a row's pairs may take by default."""


def factorisation_recipe(shape: DataShape) -> dict[str, Any]:
    """For a linear part plus products.

    Products fit noise much faster than the linear part learns. So they start near zero under a tighter
    prior, and steps are small unless the ids themselves say a lot.
    """
    linear = shallow_recipe(shape)
    train = {
        "lr": 0.005 + 0.1 * shape.signal**2,
        "embedding_l2": (4 + 8 * shape.signal**2) * linear["train"]["embedding_l2"],
        "average_epochs": deep_recipe(shape)["train"]["average_epochs"],
    }
    return merge(linear, {"model.init_std": 1e-4, "train": train})


def unnormalised_recipe(shape: DataShape) -> dict[str, Any]:
    """For deep products with nothing to normalise them: the embeddings must be free to grow."""
    deep = deep_recipe(shape)
    train = {"lr": 2.5 * deep["train"]["lr"], "embedding_l2": deep["train"]["embedding_l2"] / 30}
    return merge(deep, {"model.init_std": 0.01, "train": train})


def pair_sized(recipe: dict[str, Any], shape: DataShape) -> dict[str, Any]:
    """`recipe` with shorter vectors where there are many fields, for models that hold one for each pair."""
    most = recipe["model"].get("embedding_dim", 16)
    return merge(
        recipe, {"model.embedding_dim": min(max(_PAIR_NUMBERS // pair_count(len(shape.fields)), 2), most)}
    )

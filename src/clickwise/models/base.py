"""What every architecture is, and the settings that many share."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import pydantic
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.recipes import DataShape, deep_recipe
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import MLP
from clickwise.settings import Settings

Rate = Annotated[float, pydantic.Field(ge=0, lt=1)]


class ModelConfig(Settings):
    """The `model` section of a configuration."""

    name: str = ""
    init_std: PositiveFloat = 1e-4

    def vector_size(self, fields: int) -> int:
        """How many numbers the table holds for each id, besides its first-order weight."""
        return 0

    def identity(self) -> dict[str, Any]:
        """The settings that the user gave, less those that have no effect beside the others."""
        return self.model_dump(mode="json", exclude_unset=True)


class EmbeddingConfig(ModelConfig):
    """Settings of every model that uses embeddings."""

    embedding_dim: PositiveInt = 16

    def vector_size(self, fields: int) -> int:
        return self.embedding_dim


class DeepConfig(EmbeddingConfig):
    """Settings of every model that has an MLP."""

    hidden: tuple[PositiveInt, ...] = (400, 400)
    dropout: Rate = 0.2
    batch_norm: bool = True

    def mlp(self, inputs: int) -> MLP:
        return MLP(inputs, self.hidden, dropout=self.dropout, batch_norm=self.batch_norm)


class Architecture(nn.Module):
    """Maps embeddings to logits. It knows nothing of files, devices, optimisers or checkpoints.

    The first line of a subclass's docstring is its description in `clickwise models`.
    """

    Config: ClassVar[type[ModelConfig]] = DeepConfig
    uses_linear: ClassVar[bool] = False
    """Whether `Embedded.linear` is needed."""

    def __init__(self, config: Any, fields: Sequence[Field]) -> None:
        super().__init__()

    def forward(self, x: Embedded) -> Tensor:
        """One logit for each row, without the global bias."""
        raise NotImplementedError

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        """Defaults for the `model` and `train` sections on data of this shape.

        Model settings that this architecture does not have are ignored.
        """
        return deep_recipe(shape)

    def begin_step(self, epochs_done: float, share_done: float) -> None:
        """Told before each training step how far training is, in epochs and as a share of the plan."""

    def penalty(self) -> Tensor | None:
        """A term to add to the loss of the latest forward pass."""
        return None

    def router_parameters(self) -> list[Tensor]:
        """The parameters that bi-level training learns on held-out rows."""
        return []

"""What every architecture is, and the settings that many share."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import pydantic
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.attention import AttentionConfig
from clickwise.models.recipes import DataShape, deep_recipe
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import MLP
from clickwise.settings import Settings

Rate = Annotated[float, pydantic.Field(ge=0, lt=1)]


class ModelConfig(Settings):
    """The `model` section of a configuration."""

    follows_data: ClassVar[frozenset[str]] = frozenset(
        {"embedding_dim", "hidden", "dropout", "batch_norm", "init_std"}
    )
    """The settings that a recipe may set. Any other that is left out has its default below."""

    name: str = ""
    init_std: PositiveFloat = 1e-4

    def vector_size(self, fields: int) -> int:
        """How many numbers the table holds for each id, besides its first-order weight."""
        return 0

    def identity(self) -> dict[str, Any]:
        """The settings that the user gave, less those that change nothing: equal for the same network."""
        changed = self.model_dump(mode="json", exclude_defaults=True)
        sized = self.model_dump(mode="json", include=self.model_fields_set & self.follows_data)
        return {key: value for key, value in (changed | sized).items() if key not in self.unused()}

    def unused(self) -> set[str]:
        """The settings that have no effect beside the others."""
        return set()


class EmbeddingConfig(ModelConfig):
    """Settings of every model that uses embeddings."""

    embedding_dim: PositiveInt = 16
    attention: AttentionConfig = AttentionConfig.model_construct()

    @property
    def two_streams(self) -> bool:
        """Whether the model reads both `Embedded.fields` and `Embedded.deep`, for two different parts."""
        return False

    def vector_size(self, fields: int) -> int:
        return self.embedding_dim

    def identity(self) -> dict[str, Any]:
        identity = super().identity() | {"attention": self.attention.identity(self.two_streams)}
        return {key: value for key, value in identity.items() if key != "attention" or value}


class DeepConfig(EmbeddingConfig):
    """Settings of every model that has an MLP."""

    hidden: tuple[PositiveInt, ...] = (400, 400)
    dropout: Rate = 0.2
    batch_norm: bool = True

    def mlp(self, inputs: int) -> MLP:
        return MLP(inputs, self.hidden, dropout=self.dropout, batch_norm=self.batch_norm)


class TwoStreamConfig(DeepConfig):
    """Settings of a model that has an explicit interaction part beside its MLP."""

    @property
    def two_streams(self) -> bool:
        return True


class FieldAwareConfig(EmbeddingConfig):
    """Settings of a model in which each id has one vector for each other field."""

    def vector_size(self, fields: int) -> int:
        return max(1, fields - 1) * self.embedding_dim


class Architecture(nn.Module):
    """Maps embeddings to logits. It knows nothing of files, devices, optimisers or checkpoints.

    The first line of a subclass's docstring is its description in `clickwise models`.
    """

    Config: ClassVar[type[ModelConfig]] = DeepConfig
    uses_linear: ClassVar[bool] = False
    """Whether `Embedded.linear` is needed."""
    needs_history: ClassVar[bool] = False
    """Whether the log must have a behaviour history."""

    def __init__(self, config: Any, fields: Sequence[Field]) -> None:
        super().__init__()

    def forward(self, x: Embedded) -> Tensor:
        """One logit for each row, without the global bias."""
        raise NotImplementedError

    def field_weights(self, x: Embedded) -> Tensor | None:
        """B x F x 1 or B x F x D, for an architecture that weights the fields itself."""
        return None

    @classmethod
    def describe(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        """Defaults for the `model` and `train` sections on data of this shape.

        Model settings that this architecture does not have are ignored.
        """
        return deep_recipe(shape)

    def rescale_start(self, vectors: Tensor) -> None:
        """Change in place the table's starting vectors, ids x `vector_size`, which are N(0, init_std^2)."""

    def begin_step(self, epochs_done: float, share_done: float) -> None:
        """Told before each training step how far training is, in epochs and as a share of the plan."""

    def penalty(self) -> Tensor | None:
        """A term to add to the loss of the latest forward pass."""
        return None

    def router_parameters(self) -> list[Tensor]:
        """The parameters that bi-level training learns on held-out rows."""
        return []

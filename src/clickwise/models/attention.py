"""The `model.attention` settings, and the layer that they describe."""

from typing import Any, Literal

from pydantic import PositiveInt, model_validator

from clickwise.nn.field_attention import BitwiseGate, FieldAttention, FieldSelfAttention, VectorGate
from clickwise.settings import Settings

Kind = Literal[
    "none",
    "mean",
    "max",
    "mean_max_concat",
    "mean_max_sum",
    "mean_std_concat",
    "mean_std_sum",
    "bitwise",
    "self",
]


class AttentionConfig(Settings):
    """Field attention between the table and any model: V = gate(A) * E."""

    kind: Kind = "none"
    ratio: PositiveInt = 3
    """The bottleneck is this many times narrower than its input."""
    gate: Literal["sigmoid", "linear", "relu"] = "sigmoid"
    """`sigmoid` is 2 sigmoid(A), which starts near the identity."""
    layer_norm: bool = False
    feed_interaction: bool = True
    """False gives V to the deep part only, and E to the FM, cross or other interaction part."""
    residual: bool = False
    heads: PositiveInt = 2
    """For `self`."""

    @model_validator(mode="before")
    @classmethod
    def _explain_bare_kind(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError(f"this is a group of settings. Set model.attention.kind to {given!r}.")
        return given

    def identity(self, two_streams: bool) -> dict[str, Any]:
        """The settings that differ from their defaults and have an effect."""
        unused = {"ratio", "gate"} if self.kind == "self" else {"heads"}
        if self.kind == "none":
            unused = set(type(self).model_fields) - {"kind"}
        if not two_streams:
            unused.add("feed_interaction")
        return self.model_dump(mode="json", exclude=unused, exclude_defaults=True)

    def build(self, fields: int, dim: int) -> FieldAttention | None:
        mechanism: FieldSelfAttention | BitwiseGate | VectorGate
        # The linear and ReLU gates stay as published, so that a study can compare them.
        scaled = self.gate == "sigmoid"
        match self.kind.split("_"):
            case ["none"]:
                return None
            case ["self"]:
                mechanism = FieldSelfAttention(fields, dim, self.heads)
            case ["bitwise"]:
                mechanism = BitwiseGate(fields, dim, self.ratio, self.gate, scaled=scaled)
            case [first, second, join]:
                mechanism = VectorGate(
                    fields, [first, second], self.ratio, self.gate, scaled=scaled, separate=join == "sum"
                )
            case statistic:
                mechanism = VectorGate(fields, statistic, self.ratio, self.gate, scaled=scaled)
        return FieldAttention(mechanism, dim, residual=self.residual, layer_norm=self.layer_norm)

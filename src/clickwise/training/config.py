"""The `train` section of a configuration."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from clickwise.settings import Settings


class TrainConfig(Settings):
    """A model's recipe replaces the defaults below with ones that suit the data; users override both."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    batch_size: PositiveInt = 4096
    lr: PositiveFloat = 0.001
    embedding_l2: NonNegativeFloat = 0.0
    """(l2 / 2) * |table|^2 is added to each batch's mean loss."""
    schedule: Literal["planned", "plateau"] = "planned"
    epochs: PositiveInt = 10
    patience: PositiveInt = 2
    """Stop after this many checks in a row without a better validation score."""
    checks_per_epoch: PositiveInt = 1
    monitor: Literal["auc", "logloss"] = "auc"
    average_epochs: NonNegativeFloat = 0.0
    """Validate and keep a moving average of the weights, which reaches this far back. 0 turns it off."""
    unknown_rate: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of rows in which ids that training has only once are shown as unknown."""
    bin_jitter: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of binned numbers that training moves to a neighbouring bin."""
    clip_norm: PositiveFloat = 10.0
    table_updates: Literal["auto", "exact", "touched"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    calibrate: bool = True
    checkpoint_seconds: NonNegativeFloat = 10.0
    router_training: Literal["first_order", "unrolled", "joint"] = "first_order"
    """For models with routers: bi-level on held-out rows, in either form, or like all other weights."""
    router_every: PositiveInt = 8
    """Steps on the other weights for each step on the routers."""
    router_share: Annotated[float, Field(gt=0, le=0.5)] = 0.01
    """The share of the training rows that is held out for the routers."""
    router_xi: PositiveFloat | None = None
    """The length of the unrolled form's trial step. None is the current learning rate."""

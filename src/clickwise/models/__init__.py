"""Architectures and their registry. Importing a model's module registers it."""

from clickwise.models import dcn, deepfm, dnn, fm, lr
from clickwise.models.base import Architecture, DeepConfig, EmbeddingConfig, ModelConfig
from clickwise.models.network import Network
from clickwise.models.registry import model_names, register

__all__ = [
    "Architecture",
    "DeepConfig",
    "EmbeddingConfig",
    "ModelConfig",
    "Network",
    "dcn",
    "deepfm",
    "dnn",
    "fm",
    "lr",
    "model_names",
    "register",
]

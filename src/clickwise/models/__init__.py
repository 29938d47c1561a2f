"""Architectures and their registry."""

from clickwise.models.base import Architecture, DeepConfig, EmbeddingConfig, ModelConfig, TwoStreamConfig
from clickwise.models.network import Network
from clickwise.models.registry import model_names, register

__all__ = [
    "Architecture",
    "DeepConfig",
    "EmbeddingConfig",
    "ModelConfig",
    "Network",
    "TwoStreamConfig",
    "model_names",
    "register",
]

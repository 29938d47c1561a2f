"""Click-through-rate prediction: from a raw click log to a calibrated model.

Names are imported on first use, so that `import clickwise` is instant.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "CTRClassifier": "clickwise.pipeline.estimator",
    "Model": "clickwise.pipeline.model",
    "UserError": "clickwise.errors",
    "compare": "clickwise.study.compare",
    "export_onnx": "clickwise.serving.export",
    "load": "clickwise.pipeline.model",
    "train": "clickwise.pipeline.train",
    "tune": "clickwise.pipeline.tune",
    "run_study": "clickwise.report.run_study",
    "write_report": "clickwise.report.write",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clickwise' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

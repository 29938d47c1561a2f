"""A model as one ONNX file that takes raw values."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper

from clickwise import __version__
from clickwise.data.columns import Timestamp
from clickwise.data.vocabulary import Vocabulary
from clickwise.errors import UserError
from clickwise.files import atomic_file
from clickwise.pipeline.engine import Engine
from clickwise.pipeline.folding import folded
from clickwise.pipeline.model import Model
from clickwise.random_rows import random_batch
from clickwise.serving.onnx_encoding import encode
from clickwise.serving.onnx_graph import FLOAT, OPSETS, Graph
from clickwise.serving.onnx_inputs import Input, feeds, inputs_of
from clickwise.serving.probes import probe_records

TOLERANCE = 1e-5
CHECKED_ROWS = 512
MAX_BYTES = 2**31 - 2**24
"""A protocol buffer holds under 2 GiB. The rest is room for the graph itself."""


class Exported(NamedTuple):
    inputs: list[Input]
    output: str
    difference: float
    """The largest, between the file's probabilities and the model's, on the rows that were checked."""


def export_onnx(model: Model, path: str | os.PathLike[str]) -> Exported:
    """Write the model, encoding included. The file appears only if ONNX Runtime agrees with the model."""
    if (size := _estimated_bytes(model)) > MAX_BYTES:
        raise UserError(
            f"This model needs about {size / 2**30:.1f} GiB, and one ONNX file holds 2 GiB. "
            "Use `clickwise serve`, or train one network with a lower model.embedding_dim or data.max_ids."
        )
    inputs = inputs_of(model.encoder)
    output = "ctr"
    while any(one.name == output for one in inputs):
        output += "_"
    with atomic_file(Path(path)) as draft:
        draft.write_bytes(_build(model, inputs, output).SerializeToString())
        difference = _difference(model, inputs, draft)
        if not difference <= TOLERANCE:
            raise UserError(
                f"Nothing was written: in ONNX Runtime, probabilities differ from the model's by "
                f"{difference:.2g}, and the limit is {TOLERANCE:g}. `clickwise serve` still works."
            )
    return Exported(inputs, output, difference)


def _estimated_bytes(model: Model) -> int:
    size = sum(tensor.nbytes for tensor in model.scorer.state_dict().values())
    for column in model.encoder.inputs:
        if isinstance(vocabulary := model.encoder.vocabularies.get(column.vocabulary or ""), Vocabulary):
            size += vocabulary.texts.nbytes
    return size + (14 * len(model.counts.keys) if model.counts else 0)


def _build(model: Model, inputs: Sequence[Input], output: str) -> onnx.ModelProto:
    networks = _networks(model)
    g = Graph([one.name for one in inputs])
    probability = g.inline(networks, encode(g, model.encoder, model.counts))
    g.proto.node.append(helper.make_node("Cast", [probability], [output], to=FLOAT))
    for one in inputs:
        kind = helper.np_dtype_to_tensor_dtype(one.dtype)
        g.proto.input.append(helper.make_tensor_value_info(one.name, kind, one.shape, one.meaning))
    g.proto.output.append(helper.make_tensor_value_info(output, FLOAT, ["N"], "The click probability."))
    used = {node.domain for node in g.proto.node}
    return helper.make_model(
        g.proto,
        ir_version=10,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items() if opset[0] in used],
        producer_name="clickwise",
        producer_version=__version__,
    )


def _networks(model: Model) -> onnx.ModelProto:
    """(ids, values) -> probability: the networks, their blend and the calibration."""
    ids, values = random_batch(model.scorer.fields, 5)
    rows = torch.export.Dim("N")
    try:
        with _quietly():
            program = torch.onnx.export(
                folded(model.scorer),
                (ids.long(), values),
                dynamic_shapes=({0: rows}, {0: rows}),
                opset_version=OPSETS[""],
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"PyTorch cannot express {model!r} in ONNX: {cause}") from error
    assert program is not None
    return program.model_proto


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter remarks on its own internals, and on packages that clickwise does not use."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _difference(model: Model, inputs: Sequence[Input], path: Path) -> float:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    records = probe_records(model.encoder, CHECKED_ROWS)
    rows = model.inputs(model.encoder.encode_records([_dated(model, record) for record in records]).rows)
    expected = Engine(model.scorer).batch(rows.ids, rows.values)
    parts = slice(0, 1), slice(1, 2), slice(2, None)
    found = np.concatenate([session.run(None, feeds(inputs, records[part]))[0] for part in parts])
    return float(np.abs(found - expected).max())


def _dated(model: Model, record: dict[str, Any]) -> dict[str, Any]:
    """With seconds as datetimes, which the encoder reads whatever form the training log's times had."""
    names = [column.name for column in model.encoder.inputs if isinstance(column, Timestamp)]
    return record | {name: datetime.fromtimestamp(record[name], UTC) for name in names if record[name]}

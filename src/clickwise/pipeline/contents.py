"""What a saved model holds, to and from JSON, safetensors and Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file

from clickwise.data.counts import Counts
from clickwise.data.encoder import Encoder
from clickwise.models import Network
from clickwise.models.registry import parse_model_config
from clickwise.pipeline import folder
from clickwise.pipeline.scorer import Member
from clickwise.training.checkpoint import save_tensors


class Contents(NamedTuple):
    encoder: Encoder
    members: Sequence[Member]
    bias: float
    counts: Counts | None
    summary: dict[str, Any]


def write_contents(path: Path, contents: Contents, *, overwrite: bool) -> None:
    encoder, members, bias, counts, summary = contents
    weights = torch.nn.ModuleList(member.network for member in members).state_dict()
    writers = {
        "weights": lambda file: save_tensors(file, weights),
        "vocabularies": encoder.write_vocabularies,
    }
    if counts is not None:
        writers["counts"] = counts.write
    description = {
        "members": [
            {
                "name": member.name,
                "weight": member.weight,
                "counted": member.has_counts(encoder.fields),
                "model": member.network.config.model_dump(mode="json"),
            }
            for member in members
        ],
        "bias": bias,
        "counts": counts and counts.combinations,
        "encoder": encoder.to_json(),
        "summary": summary,
    }
    folder.write(path, writers, description, overwrite=overwrite)


def read_contents(path: Path) -> Contents:
    return folder.read(path, _restore)


def _restore(manifest: dict[str, Any], files: dict[str, Path]) -> Contents:
    encoder = Encoder.restore(manifest["encoder"], files["vocabularies"])
    counts = Counts.read(files["counts"], manifest["counts"], encoder.fields) if manifest["counts"] else None
    members = []
    for saved in manifest["members"]:
        fields = (*encoder.fields, *(counts.fields if counts and saved["counted"] else ()))
        with torch.random.fork_rng(devices=[]):
            network = Network(parse_model_config(saved["model"]), fields)
        members.append(Member(saved["name"], network, float(saved["weight"])))
    torch.nn.ModuleList(member.network for member in members).load_state_dict(load_file(files["weights"]))
    return Contents(encoder, members, float(manifest["bias"]), counts, manifest["summary"])

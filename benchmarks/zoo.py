"""Time a training step of the zoo's baselines beside FuxiCTR and Torch-RecHub, and the cost of attention.

python benchmarks/zoo.py [MODEL ...] [attention] [--shape Frappe|Criteo] [--rounds N]
"""

import argparse
import itertools
from typing import get_args

import peers
import zoo_peers
from shapes import BARS_DEEPFM, SHAPES, clickwise_step, random_rows
from timing import describe_machine, median_ms, print_race

from clickwise.models.attention import Kind
from clickwise.training.hardware import choose_device

DEVICE = choose_device("auto")
BASELINES = {
    "lr": {"name": "lr"},
    "fm": {"name": "fm", "embedding_dim": 10},
    "dnn": BARS_DEEPFM | {"name": "dnn"},
    "wide_deep": BARS_DEEPFM | {"name": "wide_deep"},
    "dcn": BARS_DEEPFM | {"name": "dcn", "cross_layers": 3},
    "dcn_v2": BARS_DEEPFM | {"name": "dcn_v2", "cross_layers": 4},
    "pnn": BARS_DEEPFM | {"name": "pnn"},
    "xdeepfm": BARS_DEEPFM | {"name": "xdeepfm", "cin": [64]},
    "xdeepfm_2": BARS_DEEPFM | {"name": "xdeepfm", "cin": [64, 64]},
    "fibinet": BARS_DEEPFM | {"name": "fibinet"},
    "autoint": {"name": "autoint", "embedding_dim": 10, "layers": 3, "heads": 2, "width": 10},
    "autoint_bars": {"name": "autoint", "embedding_dim": 10, "layers": 6, "heads": 4, "width": 128},
}


def peer_step(model, batches):
    step = peers.rechub_stepper(model.to(DEVICE), 1e-5)
    ready = itertools.cycle([{name: column.to(DEVICE) for name, column in b.items()} for b in batches])
    return lambda: step(next(ready)).item()


def baseline(label, shape, rounds):
    settings, sizes = BASELINES[label], SHAPES[shape]
    rows = random_rows(sizes)
    contenders = {"clickwise": clickwise_step(sizes, rows, settings)}
    for name, build in {"FuxiCTR": zoo_peers.fuxictr_model, "Torch-RecHub": zoo_peers.rechub_model}.items():
        if model := build(settings, sizes):
            contenders[name] = peer_step(model, peers.ShuffledBatches(rows, False))
    print_race(f"{label}, {shape} shape", median_ms(contenders, rounds, 2))


def attention(shape, rounds):
    sizes = SHAPES[shape]
    rows = random_rows(sizes)
    models = {kind: BARS_DEEPFM | {"attention": {"kind": kind}} for kind in get_args(Kind)}
    times = median_ms({kind: clickwise_step(sizes, rows, model) for kind, model in models.items()}, rounds, 2)
    for kind, time in times.items():
        print(f"{f'deepfm + {kind}, {shape} shape':44} {time:.3g} ms  {time / times['none'] - 1:+.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*BASELINES, "attention"])
    parser.add_argument("--shape", choices=SHAPES, help="by default Frappe, and Criteo for attention")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(describe_machine())
    for part in options.parts:
        if part == "attention":
            attention(options.shape or "Criteo", options.rounds)
        elif part in BASELINES:
            baseline(part, options.shape or "Frappe", options.rounds)
        else:
            parser.error(f"choose from {', '.join(BASELINES)} and attention")

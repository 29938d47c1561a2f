"""What AdaEnsemble's conditional computation saves when scoring.

    python benchmarks/sparsity.py [--fields 10 39] [--rows 4096]

Every variant has the same random experts. Its routers are first trained on the load loss alone, so that
rows spread over experts and depths as the targets ask.
"""

import argparse

import torch
from timing import describe_machine, median_ms

from clickwise.fields import Field
from clickwise.models import Network
from clickwise.models.adaensemble import routing_of
from clickwise.models.cost import count_flops
from clickwise.models.registry import parse_model_config
from clickwise.training.adam import Adam
from clickwise.training.hardware import autocast, choose_precision

IDS_PER_FIELD = 500
VARIANTS = {
    **{f"k = {k}": {"top_k": k} for k in range(1, 6)},
    "k = 3, no early exit": {"depth_controller": False},
}


def draw_rows(count, fields):
    return torch.randint(IDS_PER_FIELD, (count, fields), dtype=torch.int32), torch.empty(count, 0)


def balanced_network(fields, settings):
    torch.manual_seed(0)
    config = parse_model_config({"name": "adaensemble", "init_std": 1.0, "jitter": 0, **settings})
    network = Network(config, [Field(f"f{i}", size=IDS_PER_FIELD) for i in range(fields)])
    architecture = network.architecture
    adam = Adam(architecture.router_parameters())
    for step in range(60):
        architecture.routing(network.embed(*draw_rows(512, fields)))
        adam.step(torch.autograd.grad(architecture.penalty(), adam.parameters), 0.01 * (1 - step / 60))
    return network.eval()


def measure(fields, rows, precision):
    networks = {name: balanced_network(fields, settings) for name, settings in VARIANTS.items()}

    def scorer(network):
        # New rows on each call, as in use: the experts' shapes then keep changing.
        return lambda: network(*draw_rows(rows, fields))

    with torch.inference_mode(), autocast(precision, torch.device("cpu")):
        times = median_ms({name: scorer(network) for name, network in networks.items()}, rounds=3)
    print(f"\n{fields} fields, {rows:,} rows, {precision}")
    sample = draw_rows(512, fields)
    for name, network in networks.items():
        layers = routing_of(network, *sample).depth.float().mean() + 1
        flops = count_flops(network, *sample)
        print(
            f"  {name:22} {times[name]:6.1f} ms  {flops / 1e6:6.2f} MFLOPs a row  {layers:.2f} layers a row"
        )
    print(f"  k = 1 against k = 5: {times['k = 5'] / times['k = 1']:.2f}x")
    print(f"  early exit: {times['k = 3, no early exit'] / times['k = 3']:.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--fields", type=int, nargs="+", default=[10, 39])
    parser.add_argument("--rows", type=int, default=4096)
    parser.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="fp32")
    arguments = parser.parse_args()
    print(describe_machine())
    for fields in arguments.fields:
        measure(fields, arguments.rows, choose_precision(arguments.precision, torch.device("cpu")))


if __name__ == "__main__":
    main()

"""A model of your own: one decorated class.

python examples/custom_model.py                                   checks it, then trains it
CLICKWISE_PLUGINS=examples/custom_model.py clickwise train clicks.csv --model gated_mlp --out model
"""

from pydantic import PositiveInt
from torch import nn

from clickwise.models import Architecture, DeepConfig, register
from clickwise.nn.mlp import Head


class GatedConfig(DeepConfig):
    rank: PositiveInt = 32


@register("gated_mlp")
class GatedMLP(Architecture):
    """An MLP on the embeddings and on products of two projections of them."""

    Config = GatedConfig

    def __init__(self, config, fields):
        super().__init__(config, fields)
        width = len(fields) * config.embedding_dim
        self.left, self.right = nn.Linear(width, config.rank), nn.Linear(width, config.rank)
        self.restore = nn.Linear(config.rank, width, bias=False)
        self.mlp = config.mlp(width)
        self.head = Head(self.mlp.outputs)

    def forward(self, x):
        x0 = x.deep.flatten(1)
        return self.head(self.mlp(x0 + self.restore(self.left(x0) * self.right(x0))))


if __name__ == "__main__":
    import clickwise
    from clickwise.data.synthetic import synthetic_log
    from clickwise.testing import check_model

    check_model("gated_mlp")
    model = clickwise.train(synthetic_log(20_000), model="gated_mlp", config={"model.rank": 16})
    print(model.evaluate(synthetic_log(5_000, seed=1)))

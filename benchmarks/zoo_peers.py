"""The zoo's baselines in Torch-RecHub, and assembled from FuxiCTR's layers, at the BARS sizes."""

import torch
from fuxictr.pytorch import layers as fuxi
from peers import DIM, DROPOUT, HIDDEN, fuxictr_features, rechub_features
from torch import nn
from torch_rechub.basic.features import SequenceFeature, SparseFeature
from torch_rechub.models import ranking

RECHUB_MLP = {"dims": HIDDEN, "dropout": DROPOUT, "activation": "relu"}


class Assembled(nn.Module):
    """FuxiCTR's embeddings, its linear part if asked for, and `logit(parts, embeddings)`."""

    def __init__(self, sizes, logit, linear=False, **parts):
        super().__init__()
        features = fuxictr_features(sizes)
        self.embedding = fuxi.FeatureEmbedding(features, DIM) if logit else None
        self.linear = fuxi.LogisticRegression(features) if linear else None
        self.logit, self.parts = logit, nn.ModuleDict(parts)

    def forward(self, batch):
        columns = {name: column for name, column in batch.items() if name != "label"}
        logits = self.logit(self.parts, self.embedding(columns)) if self.logit else 0
        return torch.sigmoid(logits + self.linear(columns) if self.linear else logits)[:, 0]


def mlp(inputs):
    return fuxi.MLP_Block(inputs, HIDDEN, output_dim=1, dropout_rates=DROPOUT, batch_norm=True)


class FuxiAttention(nn.Module):
    """An AutoInt layer around FuxiCTR's attention."""

    def __init__(self, inputs, width, heads):
        super().__init__()
        self.heads, self.attention = heads, fuxi.ScaledDotProductAttention()
        self.projections = nn.ModuleList(nn.Linear(inputs, width, bias=False) for _ in range(3))
        self.residual = nn.Identity() if inputs == width else nn.Linear(inputs, width, bias=False)

    def forward(self, x):
        heads = (project(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for project in self.projections)
        return torch.relu(self.attention(*heads)[0].transpose(1, 2).flatten(2) + self.residual(x))


def fuxictr_model(settings, sizes):
    """The model that `settings` describes, or None if FuxiCTR has no layers for it."""
    count, width, pairs = len(sizes), len(sizes) * DIM, len(sizes) * (len(sizes) - 1) // 2

    def deep(p, e):
        return p["mlp"](e.flatten(1))

    def beside(layer, linear=False):
        return Assembled(sizes, lambda p, e: deep(p, e) + p["side"](e), linear, mlp=mlp(width), side=layer)

    def alone(layer, linear=False):
        return Assembled(sizes, lambda p, e: p["layer"](e), linear, layer=layer)

    def pnn(p, e):
        return p["mlp"](torch.cat([e.flatten(1), p["inner"](e)], dim=1))

    def fibinet(p, e):
        return p["mlp"](torch.cat([p["plain"](e), p["excited"](p["gate"](e))], dim=1).flatten(1))

    match settings["name"]:
        case "lr":
            return Assembled(sizes, None, linear=True)
        case "fm":
            return alone(fuxi.InnerProductInteraction(count), linear=True)
        case "dnn" | "wide_deep" as name:
            return Assembled(sizes, deep, name == "wide_deep", mlp=mlp(width))
        case "dcn" | "dcn_v2" as name:
            cross = (fuxi.CrossNet if name == "dcn" else fuxi.CrossNetV2)(width, settings["cross_layers"])
            return beside(nn.Sequential(nn.Flatten(), cross, nn.Linear(width, 1)))
        case "pnn":
            inner = fuxi.InnerProductInteraction(count, "inner_product")
            return Assembled(sizes, pnn, mlp=mlp(width + pairs), inner=inner)
        case "xdeepfm":
            return beside(fuxi.CompressedInteractionNet(count, settings["cin"]), linear=True)
        case "autoint":
            size, heads = settings["width"], settings["heads"]
            stack = [FuxiAttention(size if i else DIM, size, heads) for i in range(settings["layers"])]
            return alone(nn.Sequential(*stack, nn.Flatten(), nn.Linear(count * size, 1)))
        case "fibinet":
            parts = {key: fuxi.BilinearInteractionV2(count, DIM, "field_all") for key in ("plain", "excited")}
            gate = fuxi.SqueezeExcitation(count)
            return Assembled(sizes, fibinet, linear=True, mlp=mlp(2 * pairs * DIM), gate=gate, **parts)
    return None


def rechub_model(settings, sizes):
    """The model that `settings` describes, or None if Torch-RecHub does not have it."""
    features = rechub_features(sizes)
    match settings["name"]:
        case "wide_deep":
            return ranking.WideDeep(features, features, RECHUB_MLP)
        case "dcn":
            return ranking.DCN(features, settings["cross_layers"], RECHUB_MLP)
        case "dcn_v2":
            return ranking.DCNv2(features, settings["cross_layers"], RECHUB_MLP, use_low_rank_mixture=False)
        case "autoint" if settings["width"] == DIM:
            return ranking.AutoInt(features, [], settings["layers"], settings["heads"])
        case "fibinet":
            return ranking.FiBiNet(features, RECHUB_MLP, bilinear_type="field_all")
    return None


def rechub_din(fields, config):
    """DIN on clickwise's fields, at the sizes of its `din` configuration."""
    dim = config.embedding_dim
    sizes = {field.name: field.size for field in fields}
    lists = [field for field in fields if field.shares]
    histories = [SequenceFeature(f.name, sizes[f.shares], dim, "concat", f.shares) for f in lists]
    scalars = {f.name: SparseFeature(f.name, f.size, dim) for f in fields if not f.shares}
    targets = [scalars.pop(field.shares) for field in lists]
    # Its `features` cannot be empty, so where the log has no others the targets serve, as in its examples.
    others = list(scalars.values()) or targets
    last = {"dims": list(config.hidden), "dropout": config.dropout}
    return ranking.DIN(others, histories, targets, last, {"dims": [config.attention_width]})

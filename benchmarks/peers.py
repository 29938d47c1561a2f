"""DeepFM on the BARS recipe in FuxiCTR and Torch-RecHub, fed ready tensors."""

import tempfile

import torch
from fuxictr.features import FeatureMap
from fuxictr.pytorch.layers import FactorizationMachine, FeatureEmbedding, MLP_Block
from fuxictr.pytorch.models import BaseModel
from torch_rechub.basic.features import SparseFeature
from torch_rechub.models.ranking import DeepFM

DIM, HIDDEN, DROPOUT, LR, BATCH = 10, [400, 400, 400], 0.2, 0.001, 4096


def as_columns(ids, labels=None):
    """A batch as both peers take it: one tensor for each field."""
    batch = {f"f{i}": column.long().contiguous() for i, column in enumerate(ids.unbind(1))}
    return batch if labels is None else {**batch, "label": labels}


def fuxictr_features(sizes):
    features = FeatureMap("benchmark", ".")
    for i, size in enumerate(sizes):
        features.features[f"f{i}"] = {"source": "", "type": "categorical", "vocab_size": size}
    features.labels, features.num_fields, features.default_emb_dim = ["label"], len(sizes), DIM
    return features


def rechub_features(sizes):
    return [SparseFeature(f"f{i}", size, DIM) for i, size in enumerate(sizes)]


class FuxiDeepFM(BaseModel):
    """FuxiCTR's wheel has the layers and the trainer but no DeepFM, so this assembles one."""

    def __init__(self, sizes, l2, device):
        self.folder = tempfile.TemporaryDirectory()
        features = fuxictr_features(sizes)
        super().__init__(
            features,
            gpu=device.index if device.type == "cuda" else -1,
            embedding_regularizer=l2,
            verbose=0,
            model_root=self.folder.name,
            metrics=["AUC", "logloss"],
        )
        self.checkpoint = f"{self.folder.name}/best"
        self.embedding = FeatureEmbedding(features, DIM)
        self.fm = FactorizationMachine(features)
        self.mlp = MLP_Block(len(sizes) * DIM, HIDDEN, output_dim=1, dropout_rates=DROPOUT, batch_norm=True)
        self.compile("adam", "binary_crossentropy", LR)
        self.reset_parameters()
        self.model_to_device()
        self._max_gradient_norm = 10.0

    def forward(self, batch):
        columns = self.get_inputs(batch)
        vectors = self.embedding(columns)
        return {"y_pred": self.output_activation(self.fm(columns, vectors) + self.mlp(vectors.flatten(1)))}


def rechub_deepfm(sizes, device):
    features = rechub_features(sizes)
    mlp = {"dims": HIDDEN, "dropout": DROPOUT, "activation": "relu"}
    return DeepFM(features, features, mlp).to(device)


def rechub_stepper(model, l2):
    """One step as Torch-RecHub's trainer takes it, with L2 as Adam's weight decay, its cheapest form."""
    optimizer = torch.optim.Adam(model.parameters(), lr=LR, weight_decay=l2)

    def step(batch):
        loss = torch.nn.functional.binary_cross_entropy(model(batch), batch["label"])
        model.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


class ShuffledBatches:
    """The cheapest possible loader: slices of tensors in memory."""

    def __init__(self, rows, shuffle):
        self.ids, self.labels, self.shuffle = torch.tensor(rows.ids), torch.tensor(rows.labels), shuffle

    def __len__(self):
        return -(-len(self.ids) // BATCH)

    def __iter__(self):
        order = torch.randperm(len(self.ids)) if self.shuffle else torch.arange(len(self.ids))
        return (as_columns(self.ids[part], self.labels[part]) for part in order.split(BATCH))

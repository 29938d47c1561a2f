"""`model.attention` as a plug-in, and which configurations count as the same."""

import itertools
import json
from typing import get_args

import pytest
import torch

from clickwise.errors import UserError
from clickwise.models import model_names
from clickwise.models.attention import Kind
from clickwise.models.registry import parse_model_config
from clickwise.testing import FIELDS, random_batch, small_network

BATCH = random_batch(FIELDS, 10)


def scores(name, **attention):
    return small_network(name, {"attention": attention}).eval()(*BATCH)


def identity(name, **settings):
    return json.dumps(parse_model_config({"name": name, **settings}).identity(), sort_keys=True)


@pytest.mark.parametrize("name", [name for name in model_names() if name != "lr"])
def test_it_reaches_every_model_and_feed_interaction_matters_with_two_streams(name):
    plain = scores(name, kind="none")
    both, deep_only = (scores(name, kind="max", feed_interaction=feed) for feed in (True, False))
    assert not torch.equal(plain, both)
    assert not torch.equal(plain, deep_only)
    assert torch.equal(both, deep_only) != small_network(name).config.two_streams


def test_without_feeding_the_interaction_part_gets_the_plain_embeddings():
    network = small_network("deepfm", {"attention": {"kind": "mean", "feed_interaction": False}})
    plain, given = network.embedding(*BATCH), network.embed(*BATCH)
    assert torch.equal(given.fields, plain.fields)
    assert torch.equal(given.deep, network.attention(plain.fields))


def test_weights_are_those_that_are_applied():
    network = small_network("dnn", {"attention": {"kind": "mean_std_sum"}})
    applied = network.embedding(*BATCH).fields * network.attention_weights(*BATCH)[:, :, None]
    torch.testing.assert_close(network.embed(*BATCH).deep, applied)
    assert small_network("dnn").attention_weights(*BATCH) is None
    torch.testing.assert_close(small_network("dafm").attention_weights(*BATCH).mean(dim=1), torch.ones(10))


@pytest.mark.parametrize("name", ["fibinet", "fibinet_pp", "fat_deepffm", "ecanfm", "mmbattn"])
def test_models_with_their_own_attention_report_it(name):
    assert small_network(name).attention_weights(*BATCH).shape == (10, len(FIELDS))


@pytest.mark.parametrize(("name", "distinct"), [("dnn", 1 + 7 * 4 + 2), ("deepfm", 1 + 7 * 8 + 4)])
def test_identities_are_equal_just_when_the_networks_are(name, distinct):
    axes = {
        "kind": get_args(Kind),
        "ratio": (1, 3),
        "layer_norm": (False, True),
        "feed_interaction": (False, True),
    }
    found = set()
    for values in itertools.product(*axes.values()):
        attention = dict(zip(axes, values, strict=True))
        found.add((identity(name, attention=attention), tuple(scores(name, **attention).tolist())))
    assert len(found) == len(dict(found)) == len({result for _, result in found}) == distinct


def test_a_fixed_default_equals_the_key_left_out_but_a_recipes_key_does_not():
    assert identity("dcn", cross_layers=3, attention={"kind": "none", "ratio": 5}) == identity("dcn")
    assert identity("dcn", attention={"kind": "max", "ratio": 3}) == identity(
        "dcn", attention={"kind": "max"}
    )
    assert identity("dcn", cross_layers=4) != identity("dcn") != identity("dcn", embedding_dim=16)
    assert identity("xdeepfm", cin=[64, 64]) == identity("xdeepfm")
    assert (
        identity("autoint", hidden=[], dropout=0.5) == identity("autoint") != identity("autoint", hidden=[8])
    )
    assert identity("dafm", attention={"kind": "self"}) == identity("dafm")
    assert identity("dafm", attention={"kind": "none"}) != identity("dafm")


def test_dafm_is_deepfm_with_self_attention_and_keeps_it_beside_other_options():
    expected = scores("deepfm", kind="self", feed_interaction=False, layer_norm=True)
    assert torch.equal(scores("dafm", layer_norm=True), expected)


@pytest.mark.parametrize(
    ("name", "attention", "message"),
    [
        ("dnn", "mean", "Set model.attention.kind to 'mean'"),
        ("dnn", {"kind": "median"}, "mean_max_concat"),
        ("dnn", {"ratoi": 2}, "Did you mean 'ratio'"),
        ("dnn", {"kind": "max", "ratio": 0}, "model.attention.ratio"),
        ("lr", {"kind": "max"}, "unknown setting 'attention'"),
    ],
)
def test_mistakes_are_explained(name, attention, message):
    with pytest.raises(UserError, match=message):
        parse_model_config({"name": name, "attention": attention})

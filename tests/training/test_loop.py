import numpy as np
import pytest
import small
import torch

from clickwise.fields import UNKNOWN
from clickwise.training import metrics, schedules
from clickwise.training.config import TrainConfig
from clickwise.training.events import Progressed
from clickwise.training.loop import Diverged, Trainer
from clickwise.training.scoring import run_in_batches

TRAIN, VALID = small.rows(1000), small.rows(600, seed=1)


def trainer(network=None, callback=lambda event: None, checkpoint=None, **settings):
    config = TrainConfig(**{"batch_size": 100, "lr": 0.02, "epochs": 4, "precision": "fp32"} | settings)
    return Trainer(network or small.network(), TRAIN, VALID, config, callback=callback, checkpoint=checkpoint)


def trained(**settings):
    run = trainer(**settings)
    run.run()
    return run.network


def valid_auc(network):
    return metrics.auc(VALID.labels, run_in_batches(network.eval(), VALID))


def test_the_seed_decides_the_weights_and_the_global_generator_is_left_alone():
    run = trainer(seed=1)
    state = torch.get_rng_state()
    run.run()
    assert torch.equal(state, torch.get_rng_state())
    assert small.same_weights(run.network, trained(seed=1))
    assert not small.same_weights(run.network, trained(seed=2))


@pytest.mark.parametrize("average_epochs", [0, 1])
def test_early_stopping_restores_the_best_weights(average_epochs):
    run = trainer(epochs=60, average_epochs=average_epochs)
    progress = run.run()
    scores = [check["valid_auc"] for check in progress.history]
    assert int(np.argmax(scores)) == len(scores) - 3 < 57
    assert valid_auc(run.network) == max(scores)


def test_the_plateau_schedule_divides_the_rate_by_ten_after_each_setback():
    history = trainer(schedule="plateau", epochs=60).run().history
    assert history[0]["lr"] == 0.02
    assert history[-1]["lr"] == pytest.approx(history[-2]["lr"] / 10)


def test_the_planned_schedule_warms_up_holds_and_decays():
    factors = [schedules.planned(step, step / 100) for step in (0, 19, 50, 75, 99)]
    assert factors == pytest.approx([0.05, 1, 1, 0.5, 0.02])


@pytest.mark.parametrize(
    "settings", [{"precision": "bf16"}, {"table_updates": "touched", "embedding_l2": 0.01}]
)
def test_the_faster_paths_learn_the_interaction(settings):
    reference = valid_auc(trained(epochs=8, **settings | {"precision": "fp32", "table_updates": "exact"}))
    assert reference > 0.68
    assert valid_auc(trained(epochs=8, **settings)) > reference - 0.02


@pytest.mark.parametrize("stop_at", [8, 24])
@pytest.mark.parametrize(
    "settings",
    [{"average_epochs": 1}, {"schedule": "plateau"}, {"table_updates": "touched", "embedding_l2": 0.01}],
)
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch, settings, stop_at):
    monkeypatch.setattr("clickwise.training.loop._CHECKPOINT_SHARE", 1e9)
    steps = []

    def stop(event):
        if isinstance(event, Progressed) and event.step == stop_at:
            raise KeyboardInterrupt

    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0, **settings}
    with pytest.raises(KeyboardInterrupt):
        trained(callback=stop, **options)
    resumed = trained(callback=lambda event: steps.append(event.step), **options)
    assert min(steps) == stop_at
    assert small.same_weights(resumed, trained(**settings))


def test_without_time_training_still_ends_with_validated_weights():
    progress = trainer(epochs=1000).run(seconds=0)
    assert (progress.step, len(progress.history)) == (1, 1)


def test_a_loss_that_is_not_finite_names_the_learning_rate():
    with pytest.raises(Diverged, match=r"not finite.*train\.lr"):
        trained(lr=1e30)


def test_constant_predictions_are_refused():
    dead = small.network("dnn", batch_norm=False)
    torch.nn.init.constant_(dead.architecture.mlp[0].linear.bias, -1e4)
    with pytest.raises(Diverged, match="same prediction"):
        trained(network=dead)


def test_the_unknown_rows_are_trained():
    network = small.network()
    unknown = [start + UNKNOWN for start in network.embedding.first_row.values()]
    before = network.embedding.table[unknown].detach().clone()
    assert (trained(network=network).embedding.table[unknown] != before).any(dim=1).all()

"""`auto`: which networks to try on a log.

A first round settles what the log rewards: the linear model or a network, each with or without count
features. A second round tries variants of the better network, as many as the log's size allows. The
blend then keeps those that help on the validation rows. Nothing here looks at a clock unless there is a
time budget, so a seed always gives the same model.
"""

from dataclasses import dataclass, field
from typing import Any

from clickwise.data.counts_search import estimate_seconds
from clickwise.fields import id_columns
from clickwise.models.histories import has_history
from clickwise.models.registry import architecture_of
from clickwise.pipeline.blending import fit_blend
from clickwise.pipeline.config import Config
from clickwise.pipeline.counting import Counter
from clickwise.pipeline.member import Run, Trained, train_member
from clickwise.settings import merge
from clickwise.training import metrics
from clickwise.training.events import Notice
from clickwise.training.loop import Diverged

FEWEST_ROWS_TO_COUNT = 2_000
VARIANT_CELLS = 25_000_000
"""The second round may train on this many cells in all: rows x fields x epochs."""
CLEAR_GAIN = 0.02
"""A share of the log loss by which one network clearly beats another."""
_LEAST_SECONDS = 0.3


@dataclass(frozen=True)
class Candidate:
    model: str
    counted: bool = False
    label: str = ""
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "+".join(filter(None, [self.model, self.label, "counts" * self.counted]))


def search(counter: Counter, config: Config, run: Run) -> tuple[list[Trained], list[str]]:
    """The trained candidates, and sentences that say why these."""
    trials, task = _Trials(counter, config, run), counter.plain
    model = "din" if has_history(task.fields) else "deepfm"
    if model == "din":
        trials.reasons.append("The log has histories, so the networks attend to them.")
    if "enabled" in config.counts.model_fields_set:
        may_count = config.counts.enabled
    else:
        may_count = bool(id_columns(task.fields)) and len(task.train) >= FEWEST_ROWS_TO_COUNT

    linear = trials.attempt(Candidate("lr"), time_share=0.15)
    # Counts come first under a time budget, because a short run gets much further with them.
    order = [False] if not may_count else [False, True] if run.deadline is None else [True, False]
    first_round = {counts: trials.attempt(Candidate(model, counts), time_share=0.6) for counts in order}
    plain, counted = first_round[False], first_round.get(True)
    if counted:
        trials.attempt(Candidate("lr", counted=True), time_share=0.3)
    if counted and plain:
        ours, theirs = trials.loss(counted), trials.loss(plain)
        verdict = "help" if ours < theirs else "do not help"
        trials.reasons.append(
            f"Count features {verdict} {model}: log loss {ours:.4f} with them, {theirs:.4f} without."
        )
    if networks := [one for one in (plain, counted) if one]:
        best = min(networks, key=trials.loss)
        interacting = linear is None or trials.loss(best) < (1 - CLEAR_GAIN) * trials.loss(linear)
        variants = _variants(model, best is counted, interacting)
        cells = len(task.train) * len(best.network.fields) * best.config.train.epochs
        affordable = min(len(variants), VARIANT_CELLS // cells)
        if not affordable:
            trials.reasons.append("On a log this large, further variants would cost more than they gain.")
        for i, variant in enumerate(variants[:affordable]):
            tried = trials.attempt(variant, time_share=1 / min(2, affordable - i))
            if tried and variant.model == "adaensemble" and trials.loss(tried) > trials.loss(best):
                trials.trained.pop()
                trials.reasons.append(f"adaensemble is slower to score than {best.name}, and no better here.")
    if not trials.trained:
        raise trials.failures[0]
    return trials.trained, trials.reasons


def _variants(model: str, counted: bool, interacting: bool) -> list[Candidate]:
    """Networks that err differently from the first, the most promising first."""
    attention = Candidate(model, counted, "attention", {"model.attention.kind": "mean_max_concat"})
    if model == "din":
        return [attention, Candidate("din", counted, "2"), Candidate("dcn_v2", counted)]
    # Routing among experts costs several times a DeepFM, and needs interactions to find.
    last = Candidate("adaensemble") if interacting and not counted else Candidate("dcn_v2", counted)
    return [attention, Candidate("dnn", counted), last]


class _Trials:
    """Trains candidates within the time budget. One that diverges is left out."""

    def __init__(self, counter: Counter, config: Config, run: Run) -> None:
        self.counter, self.config, self.run = counter, config, run
        self.trained: list[Trained] = []
        self.failures: list[Diverged] = []
        self.reasons: list[str] = []
        self._losses: dict[str, float] = {}

    def attempt(self, candidate: Candidate, time_share: float) -> Trained | None:
        if self.trained and not self._has_time(candidate):
            self.reasons.append(f"The time budget left no room for {candidate.name}.")
            return None
        seed = (self.config.train.seed + 7919 * (len(self.trained) + len(self.failures))) % 2**63
        task = self.counter.counted(seed) if candidate.counted else self.counter.plain
        given = self.config.given()
        known = architecture_of(candidate.model).Config.model_fields
        given["model"] = {key: value for key, value in given["model"].items() if key in known}
        own = {"model.name": candidate.model, "train.seed": seed, "counts.enabled": candidate.counted}
        config = Config.parse(merge(candidate.settings, given, own))
        try:
            trained = train_member(
                candidate.name, task, config, self.run, seconds=self.run.seconds_left(time_share)
            )
        except Diverged as error:
            self.failures.append(error)
            self.run.callback(Notice(f"Leaving out {candidate.name}. {error}"))
            return None
        self.trained.append(trained)
        return trained

    def loss(self, trained: Trained) -> float:
        """The validation log loss after calibration."""
        if trained.name not in self._losses:
            task, logits = self.counter.plain, trained.valid_logits[:, None]
            scores = fit_blend(logits, task.valid, task.train).probabilities(logits)
            self._losses[trained.name] = metrics.logloss(task.valid.clicks, scores, task.valid.weights)
        return self._losses[trained.name]

    def _has_time(self, candidate: Candidate) -> bool:
        left = self.run.seconds_left()
        if left is None:
            return True
        rows, searched = len(self.counter.plain.train), self.counter.counts is not None
        counting = estimate_seconds(rows, self.config.counts, searched=searched) if candidate.counted else 0
        return self.run.ranks.agree(left > counting + _LEAST_SECONDS)

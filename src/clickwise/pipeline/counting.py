"""Adding count features to a task."""

from collections.abc import Sequence

from clickwise.data.counts import Combination, Counts, fit_counts
from clickwise.data.counts_config import CountConfig
from clickwise.data.counts_search import choose_combinations
from clickwise.errors import UserError
from clickwise.pipeline.member import Task
from clickwise.rows import Rows


class Counter:
    """Offers a task with and without count features. Nothing is counted until it is asked for."""

    def __init__(self, plain: Task, config: CountConfig, earlier: Counts | None = None) -> None:
        self.plain, self.config, self.earlier = plain, config, earlier
        self.counts: Counts | None = None
        self._valid: Rows | None = None

    def counted(self, seed: int) -> Task:
        """The task with count fields. The seed draws the folds, so that networks differ in their noise."""
        plain = self.plain
        self.counts, train = fit_counts(
            plain.train, plain.fields, self._combinations(), self.config, seed=seed, earlier=self.earlier
        )
        if self._valid is None:
            self._valid = self.counts.append_on_disk(plain.valid)
        return Task((*plain.fields, *self.counts.fields), train, self._valid)

    def _combinations(self) -> Sequence[Combination]:
        if known := self.counts or self.earlier:
            return known.combinations
        chosen = self.config.combinations or choose_combinations(
            self.plain.train, self.plain.fields, self.config
        )
        if not chosen:
            raise UserError(
                "Count features need a categorical or binned column. Set counts.enabled to false."
            )
        return chosen

"""Try candidate networks on a bounded sample, and judge them on rows held out of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.split import LATEST, N_FOLDS, Folds
from .._model.encoder import Encoder
from .._model.network import Network, outputs
from .._model.rows import Rows
from .._model.target_statistics import Tally, cross_fit, merge_tallies, tally
from . import defaults
from .blending import Evidence
from .data import TrainingData


class _Cutoff(NamedTuple):
    """Rows whose input ``column`` is above ``value`` are the latest."""

    column: int = 0
    value: float = np.inf

    def marks(self, rows: Rows) -> np.ndarray:
        return rows.dense[:, self.column] > self.value


def count_trial_rows(encoder: Encoder, n_rows: int) -> int:
    """Give the size of the sample."""
    most = max(defaults.TRIAL_CELLS // encoder.width(True), defaults.EVIDENCE_ROWS)
    return min(n_rows, defaults.TRIAL_ROWS, most)


def _count_hold_outs(encoder: Encoder, n_rows: int) -> int:
    wanted = round(defaults.EVIDENCE_ROWS * defaults.N_HOLD_OUTS / n_rows + 0.2)
    n_cells = n_rows * (encoder.n_numbers + 4 * len(encoder.embeddings) + 1)
    most = min(defaults.REPEATED_CELLS // n_cells, defaults.n_hold_outs(n_rows))
    return max(min(wanted, most), 1)


def _find_cutoff(sample: Rows, encoder: Encoder) -> _Cutoff:
    """Take the date column with the most values for the rows' time."""
    counts = {j: len(np.unique(sample.dense[:, j])) for j in encoder.dates.values()}
    if not counts or max(counts.values()) * defaults.LATEST_SHARE < 2:
        return _Cutoff()
    column = max(counts, key=counts.__getitem__)
    value = np.quantile(sample.dense[:, column], 1 - defaults.LATEST_SHARE)
    return _Cutoff(column, float(value))


def _tally_without(encoder: Encoder, rows: Rows, held: Folds, cutoff: _Cutoff) -> Tally:
    assert rows.folds is not None
    return tally(
        encoder, rows, np.flatnonzero(~(held.holds(rows.folds) | cutoff.marks(rows)))
    )


class Trials:
    """A sample of the data, once for each of the ``hold_outs`` that it is tried with.

    Validation rows that the user gave are the one hold-out. Otherwise fifths take
    turns, and the latest rows are held out with each, since rows to come may as well
    lie in the future as among the others.
    """

    def __init__(self, data: TrainingData, n_rows: int) -> None:
        executor, encoder = data.executor, data.encoder
        sample = data.sample(count_trial_rows(encoder, n_rows))
        self.encoder = encoder
        if data.validation:
            given = TrainingData(executor, encoder, [data.validation], [], 0)
            self.hold_outs, parts = [Folds()], [sample]
            self._held = [given.sample(defaults.TRIAL_ROWS // defaults.N_HOLD_OUTS)]
        else:
            self.hold_outs, parts = self._hold_out(data, sample)
            self._held = [
                part[held.holds(part.folds).nonzero()[0]]  # type: ignore[arg-type]
                for part, held in zip(parts, self.hold_outs, strict=True)
            ]
        validation = self._held if data.validation else []
        kept = executor.persist([*map(executor.share, parts + validation)])
        shards = [[shard] for shard in kept[: len(parts)]]
        size = sample.__sizeof__()
        self.data = TrainingData(executor, encoder, shards, kept[len(parts) :], size)

    def _hold_out(
        self, data: TrainingData, sample: Rows
    ) -> tuple[list[Folds], list[Rows]]:
        executor = data.executor
        encoder = data.encoder
        step = N_FOLDS // defaults.N_HOLD_OUTS
        cutoff = _find_cutoff(sample, encoder)
        count = _count_hold_outs(encoder, len(sample))
        assert sample.folds is not None
        sizes = np.bincount(sample.folds // step, minlength=defaults.N_HOLD_OUTS)
        # A few large groups can leave a fifth empty, or fill it with most of the rows.
        sizes = sizes[: defaults.N_HOLD_OUTS]
        usable = np.flatnonzero(sizes <= defaults.MAX_HELD_SHARE * len(sample))
        usable = usable[np.argsort(sizes[usable] == 0, kind="stable")][:count]
        hold_outs = [
            Folds(i * step, (i + 1) * step, (LATEST,)) for i in usable.tolist()
        ]
        latest = cutoff.marks(sample)
        sample.folds[latest] = LATEST
        # A fitted model holds a later date at the last one that it has seen.
        sample.dense[latest, cutoff.column] = cutoff.value
        if not encoder.statistics:
            return hold_outs, [sample] * len(hold_outs)
        # Held-out targets must not reach the networks through other rows' statistics.
        shared, tallies = executor.share(encoder), []
        for held in hold_outs:
            calls = [(shared, shard, held, cutoff) for shard in data.parts[0]]
            tallies.append(
                executor.fold(merge_tallies, executor.map(_tally_without, calls))
            )
        fills = [(encoder, each, sample) for each in executor.compute(tallies)]
        return hold_outs, executor.local.map(cross_fit, fills)

    def evidence(self, networks: Sequence[Sequence[Network]]) -> Evidence | None:
        """Gather the outputs of each hold-out's candidates, if it had any rows."""
        encoder, n_targets = self.encoder, self.encoder.target.n_columns
        most = defaults.EVIDENCE_CELLS // encoder.target.n_outputs // len(self._held)
        held = [rows[:: 1 + len(rows) // max(most, 50)] for rows in self._held]
        pairs = [
            (own, rows.copy())
            for own, rows in zip(networks, held, strict=True)
            if len(rows)
        ]
        if not pairs:
            return None
        threads = self.data.executor.local
        found = [threads.map(outputs, [(n, rows) for n in own]) for own, rows in pairs]
        rows = Rows.join(*(replace(rows, bag=None) for _, rows in pairs))
        tail = rows.dense[:, encoder.n_features :].astype(np.float64)
        return Evidence(
            np.concatenate(found, axis=1),
            tail[:, :n_targets],
            tail[:, -1] if tail.shape[1] > n_targets else np.ones(len(rows)),
            np.zeros(len(rows), bool) if rows.folds is None else rows.folds == LATEST,
        )

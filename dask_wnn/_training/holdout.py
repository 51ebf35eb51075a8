"""Give encoded rows their folds, so that held-out rows are as new as test rows.

A row that has a copy in training, or a sibling of its group, is easy to predict, and
would hide overfitting. So such rows share a fold.
"""

from typing import NamedTuple

import numpy as np

from .._data.split import NEVER_HELD, Folds, hashed_folds, stratified_folds
from .._kernels.preprocessing import scan
from .._model.encoder import Encoder
from .._model.objectives import ClassCounts
from .._model.rows import Rows
from . import defaults


class HoldOut(NamedTuple):
    """How folds are given. ``is_whole`` says that one block holds all the rows."""

    seed: int
    is_whole: bool

    def assign(
        self, rows: Rows, groups: np.ndarray | None, encoder: Encoder, number: int
    ) -> Rows:
        """Give the rows of block ``number`` their folds."""
        seen, strata = encoder.target.seen, np.zeros(len(rows), np.intp)
        by_class = isinstance(seen, ClassCounts) and not seen.multilabel
        if by_class:
            strata = rows.dense[:, encoder.n_features].astype(np.intp)
        keys = _find_copies(rows, encoder) if groups is None else groups
        is_large = groups is None and len(rows) > defaults.STRATIFIED_ROWS
        if is_large and keys is None:
            keys = np.arange(len(rows), dtype=np.uint64) + np.uint64(number << 32)
        if keys is None or (self.is_whole and not is_large):
            folds = stratified_folds(strata, self.seed + number, keys)
        else:
            folds = hashed_folds(keys, self.seed)
        if keys is not None and self.is_whole:
            # A key that most rows share is the median.
            is_median = keys == np.partition(keys, len(keys) // 2)[len(keys) // 2]
            if is_median.mean() > defaults.MAX_HELD_SHARE:
                folds[is_median] = NEVER_HELD
        if isinstance(seen, ClassCounts) and by_class:
            folds[(seen.counts < defaults.SPARING_CLASS_ROWS)[strata]] = NEVER_HELD
        return Rows(rows.dense, rows.bag, folds)


def spare_most(held: Folds, sample: Rows) -> Folds:
    """Move on to the next folds if a group of most of the rows has fallen in these."""
    if not held or sample.folds is None or held.fraction > 0.5:
        return held
    if held.holds(sample.folds).mean() <= defaults.MAX_HELD_SHARE:
        return held
    return Folds(held.stop, 2 * held.stop - held.start)


def _hash_rows(values: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(values), np.uint64)
    scan(values, np.zeros((values.shape[1], 3)), hashes)
    return hashes


def _find_copies(rows: Rows, encoder: Encoder) -> np.ndarray | None:
    """Give a key that copies of a row share, or None if equal rows are no copies.

    In a table of a few categories, rows are equal by chance. New rows will then equal
    old ones too, and holding all of a kind out would hide what can be learned.
    """
    features, inputs = rows.dense[:, : encoder.n_features], _without_ids(rows, encoder)
    if len(inputs) < encoder.n_features:
        keys = _key_copies(rows, encoder, features[:, inputs], inputs)
        if keys is not None:
            return keys
    return _key_copies(rows, encoder, features, np.arange(encoder.n_features))


def _without_ids(rows: Rows, encoder: Encoder) -> np.ndarray:
    """List the inputs, but for those from a number that copies would not share.

    Copies repeat every column but a row number or a time of loading.
    """
    n_plain, columns = len(encoder.schema.numeric), encoder.input_columns
    sample = rows.dense[:: 1 + len(rows) // defaults.ID_ROWS, :n_plain]
    repeats = np.count_nonzero(np.diff(np.sort(sample.T)) == 0, axis=1)
    is_id = repeats < defaults.ID_REPEATS * np.median(repeats if n_plain else 0)
    return np.flatnonzero(
        ~np.isin(columns, columns[:n_plain][is_id])[: encoder.n_features]
    )


def _key_copies(
    rows: Rows, encoder: Encoder, features: np.ndarray, inputs: np.ndarray
) -> np.ndarray | None:
    is_plain = (inputs < len(encoder.schema.numeric)) | (inputs >= encoder.n_numbers)
    if rows.bag is None and _repeats_by_chance(features, is_plain, encoder.n_rows):
        return None
    keys = _hash_rows(features)
    if rows.bag is not None:
        sums = rows.bag @ np.sin(np.arange(1.0, rows.bag.shape[1] + 1))
        keys = keys + _hash_rows(sums[:, None])
    n_distinct, n_at_odds = _count_kinds(keys, rows.dense[:, [encoder.n_features]])
    if not (n_repeats := len(keys) - n_distinct):
        return keys
    are_few = n_distinct**2 < defaults.COPIED_KINDS * len(keys)
    return None if are_few or n_at_odds > defaults.COPIES_AT_ODDS * n_repeats else keys


def _count_kinds(keys: np.ndarray, targets: np.ndarray) -> tuple[int, float]:
    """Count the distinct keys, and the rows whose target a random equal row lacks."""
    # With the target in a key's last bits, one sort groups the rows both ways.
    bits = np.uint64(16)
    pairs = keys << bits | _hash_rows(targets) >> np.uint64(64) - bits
    pairs.sort()
    is_repeat = pairs[1:] >> bits == pairs[:-1] >> bits
    shared = pairs[np.append(is_repeat, False) | np.append(False, is_repeat)]
    distinct, counts = np.unique(shared, return_counts=True)
    kinds = np.unique(distinct >> bits, return_inverse=True)[1]
    n_agreeing = (np.bincount(kinds, counts**2) / np.bincount(kinds, counts)).sum()
    return len(keys) - int(is_repeat.sum()), len(shared) - float(n_agreeing)


def _repeats_by_chance(features: np.ndarray, is_plain: np.ndarray, n_rows: int) -> bool:
    """Tell whether a row would likely have an equal, were its columns independent."""
    sample = features[:: 1 + len(features) // defaults.CHANCE_ROWS]
    n_pairs, expected = len(sample) * (len(sample) - 1), float(n_rows)
    for j in np.flatnonzero(is_plain):
        counts = np.unique(sample[:, j], return_counts=True)[1]
        expected *= (int(counts @ (counts - 1)) + 1) / (n_pairs + 1)
        if expected < defaults.CHANCE_EQUALS:
            return False
    return True

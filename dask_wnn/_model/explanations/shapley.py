"""Shapley values of the user's columns, against a few background rows.

A coalition's value is the model's output for a row that has its own values in those
columns, and a background row's in the others. Words and sparse cells outside the
coalition are absent.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array, vstack

from ..._data.containers import Features
from ..encoder import Encoder
from ..predictor import Model, predict_in_pieces
from ..rows import Inputs
from .folding import FoldedModel
from .mixing import mix_bag, mix_columns, stretches
from .samples import used_columns

MAX_EXACT = 6  # Columns, up to which every coalition is valued.
MAX_MIXED = 256  # Columns, up to which it is quicker to mix whole rows than to fold.
_STEPS = 256  # Columns times pairs of orders, for a row that has more.
_MAX_ROWS = 256  # That are mixed at once: enough for NumPy's loops to be long.


class Plan(NamedTuple):
    """The coalitions to value, and how to combine their values.

    Coalition i has the first ``sizes[i]`` players of the order ``orders[i]``, in which
    (orders, players) ``ranks`` places them. The others come from the background row
    ``backgrounds[i]``. ``weights`` is (players then the baseline, coalitions).
    """

    ranks: np.ndarray
    orders: np.ndarray
    sizes: np.ndarray
    backgrounds: np.ndarray
    weights: csr_array

    def members(self, part: slice) -> np.ndarray:
        """Mark the (coalitions, players) that are in."""
        return self.ranks[self.orders[part]] < self.sizes[part, None]


def _exact_plan(n_players: int, n_backgrounds: int) -> Plan:
    inside = (np.arange(2**n_players)[:, None] >> np.arange(n_players)) & 1
    sizes = inside.sum(axis=1)
    shares = [1 / (n_players * comb(n_players - 1, k)) for k in range(n_players)]
    signed = np.take([*shares, 0.0], sizes[:, None] - inside) * (2 * inside - 1)
    weights = np.tile(np.vstack([signed.T, sizes == 0]), n_backgrounds) / n_backgrounds
    backgrounds, orders = np.divmod(np.arange(weights.shape[1]), len(inside))
    return Plan(
        1 - inside, orders, np.ones_like(orders), backgrounds, csr_array(weights)
    )


def _sampled_plan(n_players: int, n_backgrounds: int) -> Plan:
    """Add the players one by one, in random orders and in the reverse of each.

    That is exact for effects of one and of two columns, and always adds up.
    """
    n_pairs = n_backgrounds * max(_STEPS // (n_players * n_backgrounds), 1)
    forward = np.tile(np.arange(n_players), (n_pairs, 1))
    forward = np.random.default_rng(n_players).permuted(forward, axis=1)
    ranks = np.vstack([forward, n_players - 1 - forward])
    orders, sizes = np.divmod(np.arange(len(ranks) * (n_players + 1)), n_players + 1)
    empty = np.flatnonzero(sizes == 0)
    before = (ranks + empty[:, None]).ravel()
    players = np.indices(ranks.shape)[1].ravel()
    weights = coo_array(
        (
            np.repeat([1, -1, 1], [len(before), len(before), len(empty)]) / len(ranks),
            (
                np.concatenate([players, players, np.full(len(empty), n_players)]),
                np.concatenate([before + 1, before, empty]),
            ),
        )
    )
    return Plan(ranks, orders, sizes, orders % n_backgrounds, weights.tocsr())


@lru_cache(maxsize=256)
def _plan(n_players: int, n_backgrounds: int) -> Plan:
    make = _exact_plan if n_players <= MAX_EXACT else _sampled_plan
    return make(n_players, n_backgrounds)


@dataclass(frozen=True)
class Explainer:
    """Explains one of a model's margins, times ``sign``.

    ``background`` is float32, (inputs, rows).
    """

    model: Model
    background: np.ndarray
    output: int
    sign: float = 1.0

    @property
    def encoder(self) -> Encoder:
        return self.model.encoder

    def __call__(self, X: Features, n_jobs: int | None = 1) -> np.ndarray | csr_array:
        """Give the (rows, columns then baseline) contributions; sparse if X is."""
        schema = self.encoder.schema
        if not schema.n_sparse:
            return predict_in_pieces(X, self, "margins", n_jobs)
        tables = (schema.read(X, rows) for rows in schema.pieces(X) or [slice(0)])
        return vstack([self._of_cells(self.encoder.inputs(t)) for t in tables], "csr")

    def predict(self, inputs: Inputs, method: str) -> np.ndarray:
        """Explain rows whose players are the user's columns."""
        owners, columns = self.encoder.input_columns, used_columns(self.encoder)
        result = np.zeros((inputs.n_rows, self.encoder.schema.n_columns + 1))
        players = columns.searchsorted(owners)
        entry_players = columns.searchsorted(self.encoder.bag_columns)
        plan = _plan(len(columns), self.background.shape[1])
        own = inputs.columns[:, : inputs.n_rows]
        if len(columns) > MAX_MIXED and inputs.bag is None:
            result[:, np.append(columns, -1)] = self._walk(plan, own, players)
            return result
        for rows in _row_stretches(inputs.n_rows, len(own)):
            bag = None if inputs.bag is None else inputs.bag[rows]
            entries = entry_players[:0] if bag is None else entry_players[bag.indices]
            found = self._contributions(plan, own[:, rows], players, bag, entries)
            result[rows, np.append(columns, -1)] = found
        return result

    def _walk(self, plan: Plan, own: np.ndarray, players: np.ndarray) -> np.ndarray:
        """Do as ``_contributions``, in a time that is linear in the width."""
        folded, n_players = FoldedModel.of(self.model), plan.ranks.shape[1]
        starts = self.background.T[plan.backgrounds[plan.sizes == 0]]
        found = np.empty((own.shape[1], n_players + 1))
        for i, row in enumerate(own.T):
            outputs = [
                folded.walk(start, row, ranks[players], n_players)
                for start, ranks in zip(starts, plan.ranks, strict=True)
            ]
            found[i] = plan.weights @ self._values(np.concatenate(outputs))
        return found

    def _values(self, outputs: np.ndarray) -> np.ndarray:
        return self.sign * self.encoder.target.margins(outputs)[:, self.output]

    def _of_cells(self, inputs: Inputs) -> csr_array:
        """Explain sparse rows. The players are any full columns, and a row's cells."""
        n_rows, n_columns = inputs.n_rows, self.encoder.schema.n_columns
        full, players = np.unique(self.encoder.input_columns, return_inverse=True)
        bag = csr_array((n_rows, 0)) if inputs.bag is None else inputs.bag
        bag, lengths = bag.sorted_indices(), np.diff(bag.indptr)
        indptr = bag.indptr + np.arange(n_rows + 1) * (len(full) + 1)
        cells, indices = np.empty(indptr[-1]), np.full(indptr[-1], n_columns)
        n_backgrounds = self.background.shape[1] if len(full) else 1
        for length in np.unique(lengths).tolist():
            alike, n_players = np.flatnonzero(lengths == length), len(full) + length
            plan = _plan(n_players, n_backgrounds)
            for part in _row_stretches(len(alike), n_players):
                own, some = inputs.columns[:, alike[part]], bag[alike[part]]
                entries = np.tile(np.arange(len(full), n_players), own.shape[1])
                places = np.add.outer(indptr[alike[part]], np.arange(n_players + 1))
                indices[places[:, : len(full)]] = full
                columns = self.encoder.bag_columns[some.indices]
                indices[places[:, len(full) : -1].ravel()] = columns
                cells[places] = self._contributions(
                    plan, own, players, None if inputs.bag is None else some, entries
                )
        shape = n_rows, n_columns + 1
        return csr_array((cells, indices, indptr), shape=shape).sorted_indices()

    def _contributions(
        self,
        plan: Plan,
        own: np.ndarray,
        players: np.ndarray,
        bag: csr_array | None,
        entry_players: np.ndarray,
    ) -> np.ndarray:
        """Give (rows, players then baseline), from each input's and entry's player."""
        n_rows = own.shape[1]
        values = np.empty((len(plan.sizes), n_rows))
        cells = own.size + len(entry_players) + n_rows * self.encoder.target.n_outputs
        for part in stretches(len(values), cells):
            members = plan.members(part)
            others = self.background[:, plan.backgrounds[part]]
            columns = mix_columns(own, others[:, :, None], members[:, players].T)
            mixed = None if bag is None else mix_bag(bag, members[:, entry_players])
            outputs = self.model.outputs(Inputs(columns, mixed, columns.shape[1]))
            values[part] = self._values(outputs).reshape(-1, n_rows)
        # A sparse product adds in one order, however many rows there are.
        return (plan.weights @ values).T


def _row_stretches(n_rows: int, width: int) -> list[slice]:
    size = min(max(2**17 // max(width, 1), 1), _MAX_ROWS)
    return [slice(start, start + size) for start in range(0, n_rows, size)]

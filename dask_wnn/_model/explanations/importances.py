"""How far a model's outputs move when one column's values are shuffled."""

from typing import Any

import numpy as np

from ..bag import Bag
from ..network import Network
from ..predictor import Model
from ..rows import Inputs
from .folding import first_weights
from .mixing import mix_bag, stretches
from .samples import used_columns

_MIN_ROWS = 24  # Fewer would measure a column worse than its weights estimate it.
_MIN_FORWARDS = 512  # These cost less than the rest of even the smallest fit.


def measure_importances(model: Model, sample: Inputs, n_forwards: float) -> np.ndarray:
    """Give each user column's share of the root mean square changes in the outputs.

    That takes about ``n_forwards`` predictions of a row. Where those are too few for
    every column, the ones with the strongest weights are measured, and the others are
    put in proportion by their weights. A sparse X is ranked by weights alone.
    """
    encoder, n_forwards = model.encoder, max(int(n_forwards), _MIN_FORWARDS)
    columns = np.empty(0, int) if encoder.schema.n_sparse else used_columns(encoder)
    moves, n_measured = np.zeros(encoder.schema.n_columns), n_forwards // _MIN_ROWS
    if encoder.schema.n_sparse or n_measured < len(columns):
        for network, weight in zip(model.networks, model.weights, strict=True):
            moves += weight * _strengths(model, network, sample)
        columns = columns[np.argsort(-moves[columns], kind="stable")[:n_measured]]
    if len(columns):
        n_rows = min(n_forwards // len(columns), sample.n_rows)
        measured = _shuffle_each(model, sample, n_rows, columns)
        weak = slice(len(columns) // 2, None)  # These are the most like the others.
        moves *= measured[weak].sum() / (moves[columns[weak]].sum() or np.inf)
        moves[columns] = measured
    return moves / (moves.sum() or 1.0)


def _shuffle_each(
    model: Model, sample: Inputs, n_rows: int, columns: np.ndarray
) -> np.ndarray:
    """Give the outputs' root mean square change as each column takes other rows'."""
    owners, bag = model.encoder.input_columns, sample.bag
    partners = (np.arange(n_rows) + sample.n_rows // 2) % sample.n_rows
    own = sample.columns[:, :n_rows]
    bags = () if bag is None else (bag[:n_rows], bag[partners])
    entry_owners = [model.encoder.bag_columns[each.indices] for each in bags]
    variants, outputs = np.append(-1, columns), []  # The first changes nothing.
    for part in stretches(len(variants), own.size + sum(each.nnz for each in bags)):
        changed = variants[part, None]
        mixed = own[:, None].repeat(len(changed), axis=1)
        variant, row = np.nonzero(owners == changed)
        mixed[row, variant] = sample.columns[row][:, partners]
        mixed = mixed.reshape(len(own), len(changed) * n_rows)
        if bags:
            bag = mix_bag(bags[0], entry_owners[0] != changed)
            bag += mix_bag(bags[1], entry_owners[1] == changed)
        outputs.append(model.outputs(Inputs(mixed, bag, mixed.shape[1])))
    stacked = np.concatenate(outputs).reshape(len(variants), -1)
    return np.sqrt(np.square(stacked[1:] - stacked[0]).mean(axis=1))


def _strengths(model: Model, network: Network, sample: Inputs) -> np.ndarray:
    """Estimate each column's effect from its weights, as if the units were linear.

    Paths to the outputs add in squares, since their signs differ from row to row.
    """
    encoder, shape = model.encoder, network.architecture
    gains = np.ones(shape.n_outputs)
    for layer in reversed(range(len(shape.hidden))):
        gains = np.einsum("o,ou->u", gains, network.array(f"weights_{layer + 1}") ** 2)
        gains /= network.effective(f"dilations_{layer}") ** 2
    paths = first_weights(network)
    paths[: len(gains)] *= np.sqrt(gains, dtype=np.float32)[:, None]

    numbers, owners = sample.columns[: shape.n_numbers], encoder.input_columns
    ramped = [ramp.source for ramp in shape.ramps]
    squares = np.einsum("ui,ui->i", paths, paths)[: shape.n_dilated].astype(float)
    squares[: shape.n_numbers] *= numbers.var(axis=1)
    effects = [(np.append(owners[: shape.n_numbers], owners[ramped]), squares)]
    start = shape.n_dilated
    for i, (name, (_, width)) in enumerate(shape.tables.items()):
        vectors, part = network.array(name), paths[:, start : start + width]
        gram, start = np.einsum("ui,uj->ij", part, part), start + width
        if name == "bag":
            sizes = np.einsum(
                "ei,ei->e", np.einsum("ei,ij->ej", vectors, gram), vectors
            )
            effects.append(
                (encoder.bag_columns, sizes * _mean_squares(encoder.bag, sample.bag))
            )
        elif width:
            drawn = vectors[sample.columns[shape.n_numbers + i].astype(np.intp)]
            drawn -= drawn.mean(axis=0)
            size = np.einsum("ri,ij,rj->", drawn, gram, drawn) / len(drawn)
            effects.append((owners[[shape.n_numbers + i]], np.array([size])))
    places, sizes = map(np.concatenate, zip(*effects, strict=True))
    return np.sqrt(np.bincount(places, sizes.clip(0), encoder.schema.n_columns))


def _mean_squares(bag: Bag, sample: Any) -> np.ndarray:
    """Give each entry's mean squared amount. A rare one is taken to be typical."""
    squares, n_entries = sample.data.astype(float) ** 2, len(bag.counts)
    typical = squares.mean() if len(squares) else 1.0
    sums = np.bincount(sample.indices, squares, n_entries) + typical
    counts = np.bincount(sample.indices, None, n_entries) + 1
    return sums / counts * bag.counts / bag.n_rows

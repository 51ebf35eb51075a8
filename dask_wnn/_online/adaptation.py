"""Let a model's encoder follow new data, and keep what its networks have learned."""

from dataclasses import replace

import numpy as np

from .._data.containers import Table
from .._data.summaries import Summary
from .._model.bag import MAX_ENTRIES
from .._model.encoder import Encoder
from .._model.network import Network
from .._model.objectives import RegressionObjective
from .._model.predictor import Model
from .._model.ramps import move_ramps
from .._model.scaling import Scaling
from .._model.vocabulary import MAX_LEVELS, Vocabulary, find_levels
from .._training.params import NetworkParams
from .growth import forget, regrow
from .moments import FAR, BlendWeights, follow_scaling
from .targets import absorb_target, follow_target

MEMORY = 4096  # Rows over which the scaling forgets.
_PRIOR_ROWS = 32  # A batch of fewer cannot outweigh it, however many it stands for.
_CLIPPED = 5.4  # The soft clipping has bent an input this large down from 12 scales.
_YOUNG = 20  # Steps before a network has anything worth keeping.
_MAX_WEIGHT = 2.5  # A larger one would throw most rows outside a unit's wavelet.
_FEW_VALUES = 1024  # Past so many, a new value may be an id, and must recur to matter.
# Each batch copies the tables, so they grow this far, or to suit the batch, and then
# new values take the places of rare ones.
_STREAM_VALUES, _STREAM_ENTRIES, _BATCHES_HELD = 2**13, 2**15, 4


def has_unseen_values(encoder: Encoder, table: Table) -> bool:
    """Tell whether rows, in the encoder's schema, hold something that it would lose."""
    if encoder.extrapolation:  # It would hold values within the old range.
        return True
    scaling, numbers = encoder.scaling, table.numbers
    missing = np.isnan(numbers)
    n_missing, idle = np.count_nonzero(missing), scaling.idle
    if n_missing and n_missing > np.count_nonzero(missing[:, scaling.flagged]):
        return True
    if (
        len(idle)
        and ((numbers[:, idle] != scaling.centre[idle]) > missing[:, idle]).any()
    ):
        return True
    if encoder.vocabularies:
        unseen = find_levels(encoder.vocabularies, table.keys) == 0
        for i in unseen.any(axis=1).nonzero()[0]:
            if _matter(table.key_hashes()[unseen[i], i], len(encoder.vocabularies[i])):
                return True
    if table.bag is None:
        return False
    unseen = encoder.bag.unseen(table.bag.indices)
    if full := encoder.schema.full_columns:
        unseen = unseen[~np.isin(unseen, full)]
    return _matter(unseen, encoder.n_bag_entries)


def _matter(unseen: np.ndarray, n_known: int) -> bool:
    """Tell whether unseen values are worth the cost of growing for at once."""
    return len(unseen) > (0 if n_known < _FEW_VALUES else len(np.unique(unseen)))


def has_strayed(encoder: Encoder, rows: np.ndarray) -> bool:
    """Tell whether encoded rows have left the range that the encoding suits."""
    target, sizes = encoder.target, np.abs(rows)
    far, many = sizes > _CLIPPED, 0.4 * len(rows)
    n_far = np.count_nonzero(far)
    if isinstance(target, RegressionObjective) and (
        n_far or 0 in target.scale.tolist()
    ):
        targets = sizes[:, encoder.n_features : encoder.width(False)]
        if (targets > np.where(target.scale, FAR, 0)).any():
            return True
    # A few outliers are no reason; they are clipped.
    if n_far <= many or not encoder.scaling.active:
        return False
    return bool((far[:, : len(encoder.scaling.centre)].sum(axis=0) > many).any())


def follow(model: Model, summary: Summary, n_rows: int, params: NetworkParams) -> Model:
    """Take in a summary that stands for the latest ``n_rows``.

    Target statistics stay as they are, so no row meets its own target in them. Trends
    go, since the networks now learn from the rows that lie beyond the old range.
    """
    old, remembered = model.encoder, min(model.encoder.n_rows, MEMORY)
    n_rows = min(n_rows, summary.n_rows * max(remembered // _PRIOR_ROWS, 1))
    share = n_rows / (n_rows + remembered)
    blend = BlendWeights(share, summary.n_rows, remembered, old.n_rows > MEMORY)
    target, restarted = follow_target(old.target, summary.target, blend, params)
    before = old.scaling.widen(len(summary.schema.numeric))
    scaling, far = follow_scaling(before, summary.numbers, blend)
    grown, reused = _grow_tables(old, summary)
    new = replace(
        grown,
        schema=summary.schema,
        scaling=scaling,
        target=target,
        n_rows=old.n_rows + summary.n_rows,
        extrapolation=None,
    ).with_calendars(summary.numbers, periods=False)
    networks = []
    for network in model.networks:
        network = regrow(network, old, new)
        forget(network, reused)
        if network.steps >= _YOUNG and scaling.active and len(scaling.centre):
            network = _absorb_scaling(network, before, scaling, far)
        if isinstance(old.target, RegressionObjective):
            absorb_target(network, old.target, target, restarted)  # type: ignore[arg-type]
        networks.append(network)
    return replace(model, encoder=new, networks=tuple(networks))


def _grow_tables(
    old: Encoder, summary: Summary
) -> tuple[Encoder, dict[str, np.ndarray]]:
    """Take in new categories and words; give the rows of each table that are reused."""
    vocabularies, reused, bag = [], {}, old.bag
    statistics = {each.index: each for each in old.statistics}
    for i, seen in enumerate(summary.categories):
        known = old.vocabularies[i] if i < len(old.vocabularies) else Vocabulary.empty()
        limit = _limit(len(known), len(seen.counts), _STREAM_VALUES, MAX_LEVELS)
        vocabulary, rows = known.grow(seen, limit)
        vocabularies.append(vocabulary)
        reused[f"embedding_{i}"] = rows
        if len(rows) and (index := old.embeddings[i].source) in statistics:
            statistics[index] = statistics[index].without(rows)
    if summary.bag is not None:
        sizes = len(bag.entries), len(summary.bag.rows)
        limit = _limit(*sizes, _STREAM_ENTRIES, MAX_ENTRIES)
        bag, reused["bag"] = bag.grow(
            summary.schema, summary.bag, summary.n_rows, limit
        )
    grown = replace(
        old, vocabularies=(*vocabularies,), bag=bag, statistics=(*statistics.values(),)
    )
    return grown, reused


def _limit(n_known: int, n_seen: int, least: int, most: int) -> int:
    return min(max(n_known, _BATCHES_HELD * n_seen, least), most)


def _absorb_scaling(
    network: Network, old: Scaling, new: Scaling, far: np.ndarray
) -> Network:
    """Change the ramps and the inputs' weights to undo a new centre and scale.

    That is exact for values that neither scaling clips, unless weights would grow
    too large. Columns whose rows lie ``far`` off keep their weights: no unit is alive
    out there, and what held of the old range is the best guess for the new.
    """
    n = len(old.centre)
    offset = old.apply(new.centre[None])[:n, 0]
    shrink = 1 / network.effective("input_dilations")[:n]
    first = network.array("weights_0")[:, :n]
    strongest = np.abs(first / network.effective("dilations_0")[:, None]).max(axis=0)
    ratio = np.divide(new.scale, old.scale, out=np.zeros(n), where=old.scale > 0)
    ratio[far | (new.scale == 0)], offset[far] = 1.0, 0.0
    varied = ratio > 0  # Other ramps keep their place on the scaled input.
    ramps = move_ramps(
        network.architecture.ramps, offset * varied, np.where(varied, ratio, 1)
    )
    ratio = np.minimum(
        ratio, np.maximum(1.0, _MAX_WEIGHT / (strongest * shrink + 1e-9))
    )

    readers = [(first, "translations_0")]
    if network.architecture.skip:
        outputs = f"translations_{len(network.architecture.hidden)}"
        readers.append((network.array("skip")[:, :n], outputs))
    for weights, translations in readers:
        network.array(translations)[:] -= (weights * (offset * shrink)).sum(axis=1)
        weights *= ratio
    return replace(network, architecture=replace(network.architecture, ramps=ramps))

"""Draw the networks that a stream starts with, and loosen them after a drift."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .._data.summaries import NumericSketch, Summary
from .._kernels.layout import Ramp
from .._model.encoder import Encoder
from .._model.network import Network, initialise
from .._model.predictor import Model
from .._training.architecture import start_network
from .._training.fitting import start_model
from .._training.params import NetworkParams
from .._training.seeds import Use, derive
from . import defaults


def start_online(
    params: NetworkParams, encoder: Encoder, summary: Summary, seed: int
) -> Model:
    """Draw a model for a stream, of which ``summary`` has the first batch."""
    params = params.with_defaults(n_members=1, activation=defaults.ACTIVATION)
    if encoder.n_rows >= defaults.LONG_CALL:
        return start_model(params, encoder, summary, seed)
    depth = 2 if isinstance(params.activation, str) else len(params.activation)
    width = defaults.WIDTH * (1 if encoder.target.n_outputs <= 8 else 2)
    chosen = params.with_defaults(hidden_layer_sizes=(width,) * depth)
    model = start_model(chosen, encoder, summary, seed)
    is_ours = isinstance(params.hidden_layer_sizes, str) and params.n_ramps == "auto"
    if not (is_ours and encoder.scaling.active and params.solver != "sgd"):
        return model
    ramps = _place_ramps(summary.numbers)
    count = len(ramps) // max(len({ramp.source for ramp in ramps}), 1)
    shape = replace(model.network.architecture, ramps=ramps, ramps_per_column=count)
    seeds = (derive(seed, Use.MEMBER, i) for i in range(len(model.networks)))
    return replace(
        model, networks=tuple(start_network(shape, encoder, each) for each in seeds)
    )


def _place_ramps(numbers: NumericSketch) -> tuple[Ramp, ...]:
    """Cover the usual range of each scaled column that is not a flag.

    A first batch is too small to show where a column's quantiles lie.
    """
    is_flag = np.isin(numbers.rows, (0, 1)) | np.isnan(numbers.rows)
    columns = np.flatnonzero(~is_flag.all(axis=0)).tolist()
    count = min(defaults.RAMPS, defaults.MAX_RAMPS // max(len(columns), 1))
    if count < 2:
        return ()
    knots = np.linspace(-defaults.RAMP_SPAN, defaults.RAMP_SPAN, count + 1)
    centres, gains = (knots[1:] + knots[:-1]) / 2, 2 / np.diff(knots)
    normal = ndtri(np.linspace(0.005, 0.995, 100))[:, None]
    means = ((normal - centres) * gains).clip(-1, 1).mean(axis=0)
    rows = np.c_[centres, gains, means].tolist()
    return tuple(Ramp(column, *row) for column in columns for row in rows)


def shrink_and_perturb(network: Network, amount: float, seed: int) -> Network:
    """Move a network part of the way back to a fresh one (Ash and Adams, 2020).

    Long training leaves units saturated and inputs ignored, and then a new concept
    has little gradient. The vectors of categories and words are kept.
    """
    fresh, network = initialise(network.architecture, seed), network.copy()
    network.state[0] = (1 - amount) * network.state[0] + amount**0.5 * fresh.state[0]
    return network

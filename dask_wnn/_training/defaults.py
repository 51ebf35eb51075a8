"""What "auto" means in a fit.

The table's size sets only the effort, and a centre for the penalties. How hard a
network is held back comes from held-out rows: see ``presets`` and ``callbacks``.
"""

import math

# Rates and penalties.
LEARNING_RATE = 0.007
MOMENTUM = 0.9
WARM_UP = 0.15  # The share of a fit over which the rate climbs.
CATEGORY_DROPOUT = 0.03  # Enough to teach a network what an unseen value means.
TABLE_DECAY = 0.5  # Tables have a ridge penalty too, so they need less decay.

# Wild targets.
WILD_SHARE = 0.1  # Of the variance. A row with less cannot do much harm.
WILD_RANK = 5  # A value that so many rows reach is no accident.
WILD_MARGIN = 10.0  # Times the range of the other rows. Real tails seldom go further.

# The hold-out.
SPARING_CLASS_ROWS = 5  # A rarer class needs all its rows to be learned at all.
STRATIFIED_ROWS = 2**17  # In a larger block, chance spreads the classes as evenly.
MAX_HELD_SHARE = 2 / 3  # To hold out a larger group would leave too little to learn.
CHANCE_ROWS = 1024  # Enough to tell how often two rows of a column are equal.
CHANCE_EQUALS = 0.1  # If a row expects fewer equals, those that it has are copies.
ID_ROWS = 4096  # Enough to hold some copies, if most rows have one.
ID_REPEATS = 0.1  # A column with this share of the usual repeats may just number rows.
COPIES_AT_ODDS = 0.05  # Copies agree on their target, but for a few that are chance.
COPIED_KINDS = 10  # Under the root of this times the rows, distinct rows are a lookup.

# Trials.
TRIAL_ROWS = 32_000  # More rows seldom change which candidates win.
TRIAL_CELLS = 2**24  # The sample is one array on one worker.
REPEATED_CELLS = 2**22  # Wide rows are tried with fewer hold-outs, to bound the work.
N_HOLD_OUTS = 5  # Each is a fifth of the sample.
EVIDENCE_ROWS = 2500  # Hold-outs take turns until they have covered this many.
EVIDENCE_CELLS = 2**19  # Of one candidate's outputs, which the driver holds.
LATEST_SHARE = 0.1  # Of a dated table's rows, which stand for the future.
LATEST_WEIGHT = 0.2  # Their share of the evidence.
EFFECTIVE_ROWS = 300  # Weights are evened out until the evidence is worth this many.
N_RESAMPLES, N_PICKS = 32, 4  # One selection follows the noise; the mean of many less.
PRIOR_ROWS = 20  # The worth of the belief that a blend's outputs need no scaling.
MAX_SCALE = 1.3  # Penalties leave a blend timid, but far more is a guess.

# The weight-decay controller of a lone network.
WATCHED_FRACTION, WATCHED_ROWS = 0.15, 20_000  # The most that it holds out.
TOLERANCE = 0.15  # The share of the training gain that may fail to carry over.
DECAY_PACE = 12.0  # How far the decay's logarithm can move in a whole fit.
DECAY_FACTORS = 0.2, 25.0  # The least and the most.

SAMPLE_ROWS = 2048  # For trends and importances.
MAX_RAMPS = 256  # In all, which at most about doubles the work of a fit.
_TYPICAL_ROWS = 15_000  # The rules below are stated for this size.


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def layer_width(units: int, n_rows: int) -> int:
    """Give fewer units to few rows, in whole vectors."""
    return 16 * round(units * _clip((n_rows / _TYPICAL_ROWS) ** 0.1, 0.7, 1) / 16)


def growth(n_rows: int) -> float:
    """Tell how far, from 0 to 1, a table has outgrown what a trial can show."""
    return _clip(math.log(n_rows / (2 * TRIAL_ROWS), 6), 0, 1)


def embedding_width(n_levels: int, most: int, n_columns: int) -> int:
    """Give more room to more values, and less to each of hundreds of columns."""
    return min(most, math.isqrt(n_levels) + 1, max(320 // n_columns, 1))


def bag_width(n_outputs: int) -> int:
    """Leave room for a linear model of each class."""
    return int(_clip(n_outputs, 8, 64))


def batch_size(n_rows: float) -> int:
    """Let the gradient's noise fall as the rows of one replica grow."""
    return 16 * int(_clip(round(1.2 * math.sqrt(n_rows) / 16), 1, 32))


def max_iter(n_rows: int, n_inputs: int, effort: float, n_members: int) -> int:
    """Make fewer passes over more rows, and over wide ones, which are soon learned.

    A share ``effort`` of them is counted as for a trial's rows, so that a network
    sees each row as often as it did there. Few rows still get enough steps. On very
    many, a blend's members make fewer passes than a lone network, to bound its cost.
    """

    def full(n: int) -> float:
        passes = _clip(50 * (_TYPICAL_ROWS / n) ** 0.3, 5, 60)
        return passes * min(1, 100 / max(n_inputs, 1)) ** 0.13

    for_steps = 150 * batch_size(n_rows) / n_rows
    wanted = max(effort * full(min(n_rows, TRIAL_ROWS)), for_steps)
    saved = 0.2 * growth(n_rows) * (n_members > 1)
    return round(min(wanted, full(n_rows) * (1 - saved)))


def weight_decay(n_rows: int) -> float:
    return min(0.4 * (_TYPICAL_ROWS / n_rows) ** 0.7, 3.0)


def trend_rows(n_visits: int) -> int:
    """Keep the search for trends to a small share of the work of training."""
    return int(_clip(n_visits / 150, 256, SAMPLE_ROWS))


def n_candidates(n_rows: int) -> int:
    """Try few on few rows, which could not tell many apart."""
    return 1 + max(n_rows // 100, 2)


def n_hold_outs(n_rows: int) -> int:
    """Use fewer of the hold-outs where a fit should be instant."""
    return min(3 + n_rows // 250, N_HOLD_OUTS)


def n_members(n_rows: int) -> int:
    """Blend twelve, or fewer where a fit should be instant or the rows are plenty."""
    return round(max(min(n_rows / 125, 12, 2 * math.sqrt(1e6 / n_rows)), 2))


def n_replicas(n_rows: int, n_parameters: int, n_members: int, max_iter: int) -> int:
    """Grow with the rows, while a replica's round has work worth a task."""
    work, millions = n_rows * n_parameters, n_rows / 1e6
    # Members times replicas, which is how many cores a fit can use.
    n_pieces = max(8, 32 * min(millions, math.sqrt(millions)))
    wanted = min(n_pieces / (8 if n_members == 1 else n_members), 256)
    n = 2 ** round(math.log2(max(wanted, 1)))
    while n > 1 and work / (n * rounds_per_pass(n_rows, n, max_iter)) < 3e7:
        n //= 2
    # A second core pays soon: it halves the time for a few percent of the error.
    return max(n, 2 if n_members < 8 and n_rows >= 2000 and work >= 2.5e8 else 1)


def rounds_per_pass(n_rows: int, n_replicas: int, max_iter: int) -> int:
    """Merge often enough, over the whole fit, for the outer momentum to build up."""
    # On few rows a round needs several steps. On very many, each moves far enough.
    most = _clip(min(n_rows / 150, 320 * (2e6 / n_rows) ** 0.7), 128, 320)
    return min(math.ceil(min(n_replicas**2.75, most) / max_iter), 32)


def inner_momentum(steps_per_round: float) -> float:
    """Give the most that Adam's momentum may be without lagging behind the rounds."""
    return _clip(1 - 6 / steps_per_round, 0.2, MOMENTUM)


def outer_momentum(n_replicas: int) -> float:
    """Lengthen the merged step, which averaging has freed of most of its noise."""
    return min(1 - 0.8 * n_replicas**-0.67, 0.93) if n_replicas > 1 else 0.0

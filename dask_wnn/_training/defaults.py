"""What "auto" means in a fit. Each rule follows the size of the data and no more."""

import math

SMALL, LARGE = 1000, 50_000  # Rows.
WATCHED_FRACTION = 0.15
MAX_DECAY_FACTOR = 30.0

# The hold-out.
SPARING_CLASS_ROWS = 5  # A rarer class needs all its rows to be learned at all.
CHANCE_ROWS = 1024  # Enough to tell how often two rows of a column are equal.
CHANCE_EQUALS = (
    0.1  # With fewer equals expected of a row, those that it has are copies.
)
COPIES_AT_ODDS = 0.05  # Copies agree on their target, but for a few that are chance.
COPIED_KINDS = 10  # Under the root of this times the rows, distinct rows are a lookup.


def hidden_layer_sizes(n_rows: int) -> tuple[int, int]:
    if n_rows < SMALL:
        return 64, 64
    return (160, 64) if n_rows < LARGE else (192, 96)


def embedding_width(n_levels: int) -> int:
    return min(16, math.isqrt(n_levels) + 1)


def max_iter(n_rows: int, n_inputs: int) -> int:
    """Make fewer passes over more rows, and over wide ones, which are soon learned."""
    passes = 50 if n_rows < SMALL else min(50 * (15_000 / n_rows) ** 0.3, 70)
    return max(5, round(passes * min(1, 100 / n_inputs) ** 0.13))


def weight_decay(n_rows: int) -> float:
    return min(0.4 * (15_000 / n_rows) ** 0.7, 3.0)


def watches_overfitting(n_rows: int, n_inputs: int) -> bool:
    """Tell whether noise could be learned by heart, and enough rows would show it."""
    return 200 <= n_rows < min(700 * n_inputs, LARGE)


def n_replicas(n_rows: int, n_parameters: int) -> int:
    """Grow with the root of the rows, while each replica has work worth a task."""
    work = n_rows * n_parameters
    if n_rows < 2 * SMALL or (n_rows < LARGE and work < 2.5e8):
        return 1
    wanted = min(math.sqrt(n_rows / 125_000), work / 1e9, 64)
    return 2 ** int(math.log2(max(wanted, 2)))


def batch_size(n_rows: int, n_replicas: int) -> int:
    """Take smaller batches on more replicas, since each makes fewer steps."""
    alone = 64 * 2 ** sum(n_rows >= size for size in (SMALL, 100_000, 300_000))
    enough = 8 if alone == 512 else 2  # So many replicas still make enough steps.
    return max(16, alone >> int(math.log(max(n_replicas / enough, 1), 4)))


def learning_rate(n_rows: int, n_replicas: int) -> float:
    return 0.007 if n_rows >= (LARGE if n_replicas > 4 else 4 * LARGE) else 0.01


def rounds_per_pass(n_rows: int, n_replicas: int, max_iter: int) -> int:
    """Merge often enough, over the whole fit, for the outer momentum to build up."""
    most = 320 if n_rows >= LARGE else 140  # A round still needs several steps.
    return min(math.ceil(min(n_replicas**2.75, most) / max_iter), 32)


def inner_momentum(steps_per_round: float) -> float:
    """Give the most that Adam's momentum may be without lagging behind the rounds."""
    return max(1 - 6 / steps_per_round, 0.2)


def outer_momentum(n_replicas: int) -> float:
    """Lengthen the merged step, which averaging has freed of most of its noise."""
    return min(1 - 0.8 * n_replicas**-0.67, 0.93) if n_replicas > 1 else 0.0

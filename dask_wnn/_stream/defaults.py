"""The streams' tuning constants."""

# The automatic window. It reaches back so many rows, or batches if that is further.
REACH_ROWS, REACH_BATCHES = 2000, 4
# It is copied for each batch, so rows of more than so many values are fewer.
NARROW, MAX_CELLS = 16, 2**20
REPLAYS = 4  # For each new row. More fit the noise, and fewer learn slowly.
MIN_REPLAYED = 31  # With one row a batch, fewer are too few for the scaling to go by.
MAX_REPLAYED = 1024  # A large batch says enough by itself.
NEAR = 5  # The age, in rows, below which all are about as likely to be replayed.
NEAR_SHARE = 0.1  # The same, as a share of a large batch.
TURNS = 8  # Different samples, taken in turn, so that they can be cached.

# With replay, a model can absorb a drift within a few dozen rows and so hide it. The
# detector therefore sees small batches only once they add up to enough rows.
SMALL_BATCH, DETECTOR_ROWS = 40, 112

# A model of so few rows gives way to so many times as many that it had to refuse.
DOUBTED_ROWS, DISSENT = 4, 3

MAX_SERVED = 100_000  # Predictions that wait for their labels: at most some 75 MB.
MAX_REJECTED = 100  # Enough to see what is wrong.
RETRY_SECONDS = 1.0  # Between attempts to store, when no batch comes to prompt one.
MAX_RETRIES = 10_000  # Each may leave a batch's references waiting in memory.

POLL_SECONDS = 0.1  # Between commits, and the longest wait to notice a stop.
POLL_MESSAGES = 500  # Read at a time, which bounds what waits in memory.
LOOKUP_SECONDS = 10.0  # Between looks for new partitions, and the wait for an answer.

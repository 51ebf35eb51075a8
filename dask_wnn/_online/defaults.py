"""The tuning constants of online learning."""

LONG_CALL = 2048  # Rows in one call, from which it is trained like a short fit.
WIDTH = 32  # Of each hidden layer, if the stream starts with a small batch.
RATE = 0.0045  # For layers of that width; wider ones take less.
DECAY = 0.15
BATCH = 32
# Adam's usual 0.9 would hold back most of the newest rows' step until after the
# next prediction.
MOMENTUM = 0.3
SURGE = 3.0  # What a drift adds to the rate, as a multiple of it.
SURGE_ROWS = 256  # Over which that fades.
CALM = 0.03  # The share of the rate that a fitted model starts with.
LOSS_MEMORY = 512  # Rows over which a fitted model's loss is compared with its fit's.

MAX_CURVE = 1000  # The latest losses that are kept.
# Summarising costs more than learning a small batch, so the encoding looks at
# only one in so many, unless a batch holds something new.
MAX_UNSUMMARISED_CALLS, MAX_UNSUMMARISED_ROWS = 48, 2**15
MAX_DIRECT_ROWS = 2**16  # More are dealt into shards, as in a fit.

DRIFT_CHUNK = 16  # Rows whose mean error is near enough to normal.
DRIFT_MAX_CHUNKS = 16  # In one batch, which bounds the detector's time.
DRIFT_WARM_UP = 8  # Chunks that it takes to know the usual error.
DRIFT_MEMORY = 48  # Chunks over which the usual error follows a gradual change.
DRIFT_SLACK = 0.2  # Deviations of a row's error; a smaller rise is no drift.
DRIFT_THRESHOLD = 10.0  # Each unit makes false alarms e times rarer.
DRIFT_MAX_STEP = 0.45  # Of the threshold, so that no one or two outliers raise it.
DRIFT_CLIP = 3.0  # Standard errors by which one chunk can move the usual error.
DRIFT_LEAST_VARIANCE = 0.03  # A classifier that has been faultless may still slip.

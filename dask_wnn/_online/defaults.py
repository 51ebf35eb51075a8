"""The tuning constants of online learning."""

LONG_CALL = 2048  # Rows in one call, from which it is trained like a short fit.

# The network of a stream that starts with a small batch.
WIDTH = 32  # Of each hidden layer; wider ones learn no faster from few rows.
ACTIVATION = "mexican_hat"  # The other wavelets do no better on streams.
RAMPS, MAX_RAMPS = 3, 64  # For each column, and in all: at most twice the work.
RAMP_SPAN = 1.8  # They cover so many scales on either side of a column's centre.

RATE = 0.0045  # For layers of that width; wider ones sum more steps, and take less.
BATCH = 32
# Adam's usual 0.9 would hold back most of the newest rows' step until after the
# next prediction.
MOMENTUM = 0.3
# The noise of a call's last steps is in the next prediction, so the rate falls within
# the call, from so much above its mean to as far below.
FALL = 0.5
SETTLING_ROWS, SETTLED = 4000, 0.4  # Until a drift the rate falls, to this share.
CALM = 0.03  # The share of the rate that a fitted model starts with.

DECAY = 0.9  # On pure noise.
LEAST_NOISE = 0.05  # As a share of a constant's loss; some decay keeps units alive.
LONG_DECAY = 0.15  # A long call has rows enough to average the noise out.

LOSS_MEMORY = 512  # Rows over which the usual loss is averaged.
LEAST_SKILL = 0.4  # Of a constant's loss: a smaller loss of skill may be chance.
SHRINK = 0.5  # The share of a network that is drawn anew if a drift took all its skill.

MAX_CURVE = 1000  # The latest losses that are kept.
# Summarising costs more than learning a small batch, so the encoding looks at
# only one in so many, unless a batch holds something new.
UNSUMMARISED_CALLS, UNSUMMARISED_ROWS = 48, 2**17
SUMMARISED_ROWS = 64  # It looks at all of the first ones, which set it.
MAX_DIRECT_ROWS = 2**16  # More are dealt into shards, as in a fit.

DRIFT_CHUNK = 16  # Rows whose mean error is near enough to normal.
DRIFT_MAX_CHUNKS = 16  # In one batch, which bounds the detector's time.
DRIFT_WARM_UP = 8  # Chunks that it takes to know the usual error.
DRIFT_MEMORY = 96  # Chunks over which the usual error follows a gradual change.
DRIFT_SLACK = 0.27  # Deviations of a row's error; a smaller rise is no drift.
DRIFT_THRESHOLD = 8.0  # Each unit makes false alarms e times rarer.
DRIFT_MAX_STEP = 0.45  # Of the threshold, so that no one or two outliers raise it.
# The weight of a fall in the errors' variance. Learning lowers them, and that must
# not pass for noise in which a rise could hide.
DRIFT_FALLS = 0.25
DRIFT_CLIP = 3.0  # Standard errors by which one chunk can move the usual error.
# The least deviation of an error, on the target's scale. The errors of a model that is
# nearly faultless come and go with its own steps, and that is no drift.
DRIFT_LEAST_DEVIATION = 0.17

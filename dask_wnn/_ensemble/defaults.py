"""What "auto" means in an ensemble, and how much evidence a selection needs."""

N_MEMBERS = 12  # As many as a default blend has. A mean of more gains little.

# Sampling.
PART_ROWS = 1_000_000  # From this size on, a part teaches about as much as the whole.
WHOLE_BYTES = 2**30  # The most that "auto" gives to each member of another library.
COPIES = 3  # Of its rows that such a member's task holds: pieces, join and shuffle.
HELD_SHARE, HELD_ROWS = 0.1, 10_000  # More would cost training, and tell little more.

# The refit.
REFIT_SHARE = 0.02  # Fewer held-out rows than this are not worth one.
REFIT_PASSES = 0.25  # Of those that a network has made: enough to learn a tenth more.
REFIT_RATE = 0.5  # Of its first learning rate, so that it keeps what it knows.
RESTART_ROWS = 2000  # On fewer, a brief refit takes too few steps, so start afresh.

# Selection.
RIDGE = 1e-6  # Makes the correlation matrix of exact copies invertible.
MARGIN = 0.01  # The share of the loss that the evidence must rule out losing.
CONFIDENCE = 2.0  # In standard errors.
MIN_EVIDENCE = 10.0  # The summed squared error of five confident mistakes.
SHRINKAGE = 10.0  # A summed squared error that each member is taken to make alone.

THREADED_ROWS = 2048  # A smaller batch is learned before threads could start.

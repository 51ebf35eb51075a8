"""The parts of their docstrings that the classifier and the regressor share."""

import inspect

_PARTS = {
    "summary": """
Each hidden unit computes f((w·x - b) / a), and its weights w, translation b and
dilation a are all trained. Tables need no preprocessing, and Dask collections are
trained on where they lie, by whichever scheduler is active. Parameters left at
"auto" are chosen from the data. By default several kinds of network are tried on
held-out rows, and the model is a weighted mean of those that do best.
""",
    "training": """
hidden_layer_sizes : tuple of int or "auto", default="auto"
    The number of units in each hidden layer. Giving it asks for one such network.
activation : str, tuple of str or "auto", default="auto"
    "morlet", "gaussian", "mexican_hat", "logistic" or "tanh"; one name, or one
    for each hidden layer.
n_members : int or "auto", default="auto"
    The networks whose weighted mean is the model. They differ only in what is left
    on "auto". "auto" is up to 12, or 1 with ``hidden_layer_sizes`` or ``preset``.
preset : str, default="auto"
    Train one of the kinds of network that a blend chooses among: "shallow", "deep",
    "smooth", "wide", "sparse", "stepped", "pruned", "loose" or "fine".
skip_connection : bool, default=True
    Add a linear path from the inputs to the outputs.
scaling : "robust" or None, default="robust"
    Centre and scale numeric columns, soften their outliers, and learn a dilation
    for each. None passes them on as they are.
n_ramps : int or "auto", default="auto"
    About how many extra inputs each numeric column gets. Each rises from one of its
    quantiles, or values, to the next, which makes sharp thresholds easy to learn.
    The first fit, or first batch, places them for good.
solver : {"adam", "adamax", "sgd"}, default="adam"
    The update rule.
learning_rate_init : float or "auto", default="auto"
    The peak learning rate.
learning_rate : {"linear", "cosine", "constant"}, default="linear"
    The schedule over ``max_iter`` passes. The first two warm up and then fall
    to zero. ``partial_fit`` does not use it.
momentum : float or "auto", default="auto"
    The momentum of "sgd", and the decay of the mean gradient (β₁) of the others.
batch_size : int or "auto", default="auto"
    Rows in each step of each replica.
max_iter : int or "auto", default="auto"
    Passes over the data: exactly this many without early stopping.
weight_decay : float or "auto", default="auto"
    Each step shrinks the weights by about this times the learning rate. Zero also
    turns off the penalties that fade useless inputs. If this and ``early_stopping``
    are "auto", a lone network raises it when held-out rows show overfitting.
dropout : float, tuple of float or "auto", default="auto"
    The chance that a unit sits out a row; one value, or one for each layer.
early_stopping : bool or "auto", default="auto"
    Validate after every pass, keep the best weights, and stop when the loss no
    longer falls. "auto" does so only if ``fit`` is given ``X_val``.
validation_fraction : float, default=0.1
    The share of rows held out for that, unless ``fit`` is given ``X_val``.
n_iter_no_change : int or "auto", default="auto"
    Passes without improvement before stopping.
tol : float, default=1e-4
    The least fall in validation loss that counts as improvement.
n_replicas : int, "auto" or "partitions", default="auto"
    Copies of the network that train side by side and are averaged. It bounds
    the cores that a fit can use. "partitions" is one for each partition.
mix_partitions : bool, default=True
    Deal the rows at random among the replicas before training.
averaging : {"momentum", "plain"}, default="momentum"
    Merge replicas several times a pass, with outer momentum, or take their plain
    mean once a pass.
""",
    "running": """
checkpoint : str or path, optional
    A directory in which to store progress after every pass. Repeating the same
    fit resumes it. Any number of different fits can share the directory.
n_jobs : int, optional
    Local threads; never changes the result. None is all cores, or this worker's
    share of them inside a parallel search.
warm_start : bool, default=False
    Let ``fit`` carry on from the fitted network.
random_state : int or RandomState, optional
    With the data and its chunks, it fixes the model on any scheduler.
verbose : int, default=0
    Show a progress bar.
""",
    "attributes": """
n_features_in_ : int
    The number of columns in training.
feature_names_in_ : ndarray of str
    Their names, if they were text.
feature_importances_ : ndarray of shape (n_features,)
    The share of each column in how far the output moves when its values are shuffled.
columns_ : DataFrame
    How each column was read: its kind, the values and words kept, its time zone, and
    the share missing.
members_ : DataFrame
    Each member's weight, preset, shape and settings, the leading member first. The
    attributes below describe that one.
n_iter_ : int
    The passes made.
loss_curve_ : list of float
    The mean training loss in each pass: cross-entropy, or half the squared error
    of standardised targets. ``partial_fit`` keeps the latest 1,000.
validation_loss_curve_ : list of float or None
    The loss on held-out rows after each pass. In a blend it comes from the trials.
coefs_ : list of ndarray of shape (n_in, n_out)
    Each hidden layer's weights, then the output layer's. The inputs are the
    scaled numeric columns, the logarithms of long-tailed ones, flags for missing
    values, calendar inputs, target statistics, the ramps, and then the
    embeddings of categories.
translations_, dilations_ : list of ndarray of shape (n_units,)
    Each hidden layer's b and a.
intercept_ : ndarray of shape (n_outputs,)
    The output layer's bias.
skip_coef_ : ndarray of shape (n_inputs, n_outputs) or None
    The skip connection's weights.
hidden_layer_sizes_, activation_, dropout_ : tuple
    The values used, by layer.
learning_rate_init_, momentum_, weight_decay_ : float
    The values used.
batch_size_, max_iter_, n_iter_no_change_, n_members_, n_ramps_, n_replicas_ : int
    The values used.
early_stopping_ : bool
    Whether the best pass was chosen by validation.
""",
}


def document[Class: type](cls: Class) -> Class:
    """Fill the named fields of a class's docstring."""
    parts = {name: text.strip() for name, text in _PARTS.items()}
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").format(**parts)
    return cls

"""An estimator's parameters, as the frozen values that training reads."""

from typing import Any, NamedTuple

from .._model.objectives import Task


class NetworkParams(NamedTuple):
    """The parameters of the same names, checked. Some may still be "auto"."""

    task: Task
    hidden_layer_sizes: Any
    activation: Any
    n_members: int | str
    preset: str
    skip_connection: bool
    scaling: str | None
    n_ramps: int | str
    solver: str
    learning_rate_init: float | str
    learning_rate: str
    momentum: float | str
    batch_size: int | str
    max_iter: int | str
    weight_decay: float | str
    dropout: Any
    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: int | str
    tol: float
    n_replicas: int | str
    mix_partitions: bool
    averaging: str
    checkpoint: Any
    random_state: Any
    verbose: int

    def with_defaults(self, **values: Any) -> NetworkParams:
        """Give values to those of the named parameters that are "auto"."""
        chosen = {
            name: value
            for name, value in values.items()
            if isinstance(given := getattr(self, name), str) and given == "auto"
        }
        return self._replace(**chosen)

"""What a model that learns online carries from one batch to the next."""

from typing import NamedTuple


class OnlineState(NamedTuple):
    """The loss that ``fit`` reached, if it ran, and the calls since.

    ``unsummarised`` counts the rows learned since the encoder last followed the data.
    """

    reached: float | None
    n_calls: int = 0
    unsummarised: int = 0

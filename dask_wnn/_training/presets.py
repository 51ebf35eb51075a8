"""The ways in which networks differ, where their parameters are left on "auto".

No one network suits all tables: the best weight decay alone spans a factor of a
hundred. ``PRESETS`` were chosen by forward selection, for the held-out error of the
blend, among random networks on two dozen public tables.
"""

from typing import NamedTuple

_GROWN_HIDDEN, _GROWN_RAMPS = (192, 96), 16
_GROWN_FADING = 0.2  # So many rows prove an effect that no single batch shows.


class Preset(NamedTuple):
    """One kind of network.

    ``effort``, ``decay``, ``rate`` and ``fading`` are factors on the automatic passes,
    weight decay and learning rate, and on the pace at which idle inputs fade.
    ``lasso`` and ``group_lasso`` are in standard errors of a gradient: a weight, or an
    input's whole column of them, stays at zero unless the data pulls harder than that.
    ``table_ridge`` holds back the vectors of categories and words likewise.

    Columns of over ``max_levels`` values get no vectors, which can learn ids by
    heart. ``calendar`` and ``statistics`` say whether those inputs are seen, and
    ``recurring`` whether the statistics of numbers' exact values are. There is at
    most one ramp for ``rows_per_ramp`` rows.
    """

    hidden: tuple[int, ...] = (160, 64)
    activation: str = "mexican_hat"
    n_ramps: int = 0
    effort: float = 1.0
    decay: float = 1.0
    lasso: float = 0.0
    group_lasso: float = 0.0
    table_ridge: float = 0.0
    embedding_width: int = 12
    max_levels: int = 2**31
    calendar: bool = True
    statistics: bool = True
    recurring: bool = True
    rows_per_ramp: int = 1
    eases: bool = False
    rate: float = 1.0
    dropout: float = 0.0
    fading: float = 1.0

    def lengthened(self) -> Preset:
        """Train for longer than a trial can afford, at about the same total decay."""
        return self._replace(effort=self.effort * 1.5, decay=self.decay * 0.8)

    def grown(self, share: float) -> Preset:
        """Move a ``share`` of the way to the network that very many rows deserve.

        A sample cannot show what more units, ramps and passes gain on all the rows.
        The penalties and the choice of inputs, which it does show, are kept.
        """
        if not share:
            return self
        first, second, *deeper = self.hidden * (2 if len(self.hidden) == 1 else 1)
        widths = zip((first, second), _GROWN_HIDDEN, strict=True)
        return self._replace(
            hidden=(*(round(a + share * (b - a)) for a, b in widths), *deeper),
            effort=self.effort + share * (1 - self.effort),
            n_ramps=self.n_ramps + round(share * max(_GROWN_RAMPS - self.n_ramps, 0)),
            rate=self.rate ** (1 - share),
            fading=_GROWN_FADING**share,
        )

    def eased(self, evenness: float) -> Preset:
        """Lower the penalties under uneven weights, if this preset ``eases``.

        Adam scales its steps to the heaviest rows, so penalties can drown the rest.
        """
        factor = evenness**0.5 if self.eases else 1.0
        names = "decay", "lasso", "group_lasso", "table_ridge"
        return self._replace(**{name: getattr(self, name) * factor for name in names})


UNPENALISED = Preset()
# With no trial to choose for it, a lone network starts out well held back.
SINGLE_NETWORK = Preset(
    (128, 64),
    n_ramps=8,
    effort=0.5,
    decay=1.8,
    lasso=0.6,
    group_lasso=0.1,
    table_ridge=1.5,
    embedding_width=6,
    max_levels=512,
    rows_per_ramp=15,
)

_SHALLOW = Preset(
    (48,), "morlet", table_ridge=2, embedding_width=5, max_levels=64, recurring=False
)
_ONE_LAYER = Preset((48,), "morlet", 8, 0.4, table_ridge=2, embedding_width=5)
_DEEP = Preset((64, 32, 32), "morlet", effort=0.15, table_ridge=1)
# In an order that makes any first few of them a good set too.
PRESETS = {
    "shallow": _SHALLOW._replace(effort=0.5, decay=0.26, lasso=0.26, group_lasso=0.16),
    "deep": _DEEP._replace(
        n_ramps=12,
        decay=0.33,
        lasso=0.1,
        group_lasso=0.15,
        eases=True,
        table_ridge=2,
        embedding_width=5,
    ),
    "smooth": Preset(
        (32, 32),
        "tanh",
        4,
        0.5,
        1.3,
        table_ridge=2,
        embedding_width=5,
        calendar=False,
    ),
    "wide": Preset(
        (160, 64),
        "mexican_hat",
        4,
        0.4,
        0.25,
        table_ridge=1,
        eases=True,
        recurring=False,
    ),
    "sparse": _DEEP._replace(n_ramps=4, decay=1.7, lasso=1.0),
    "stepped": _SHALLOW._replace(
        n_ramps=24,
        effort=0.7,
        decay=0.14,
        eases=True,
        group_lasso=0.2,
        calendar=False,
    ),
    "pruned": Preset(
        (96, 48),
        "morlet",
        4,
        0.15,
        0.44,
        0.6,
        table_ridge=1,
        max_levels=64,
        statistics=False,
    ),
    "loose": _DEEP._replace(
        activation="gaussian", decay=0.2, table_ridge=0.4, eases=True, statistics=False
    ),
    "fine": _DEEP._replace(n_ramps=24, decay=0.18),
    "selective": _ONE_LAYER._replace(
        hidden=(96,), decay=0.12, lasso=0.74, rate=2.8, calendar=False
    ),
    "cautious": _SHALLOW._replace(
        hidden=(32,), n_ramps=48, effort=0.15, decay=1.8, lasso=0.82, dropout=0.25
    ),
    "plain": _ONE_LAYER._replace(
        activation="gaussian",
        decay=0.83,
        lasso=0.35,
        rate=0.6,
        calendar=False,
        statistics=False,
    ),
}

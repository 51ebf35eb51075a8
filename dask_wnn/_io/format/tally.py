"""A tally of predictions, stored."""

from ..._data.moments import Moments
from ..._model.metrics import ClassTally, RegressionTally, Tally, TargetErrors


def pack_tally(tally: Tally) -> dict:
    if isinstance(tally, ClassTally):
        return tally._asdict()
    targets = [(*map(float, (*t.moments, *t[1:])),) for t in tally.targets]
    return tally._asdict() | {"targets": targets}


def unpack_tally(state: dict) -> Tally:
    if "classes" in state:
        return ClassTally(**state)
    targets = [TargetErrors(Moments(*t[:3]), *t[3:]) for t in state["targets"]]
    return RegressionTally(state["n_rows"], targets, state["quantiles"])

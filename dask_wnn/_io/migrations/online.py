"""The state of online learning in format 1, whose drift detectors start afresh."""

_CALLS = 8  # The latest calls, whose losses showed how well a fit still did.
_ROWS = 32  # A guess at the rows in each call, which were not counted.


def upgrade_online(fit: dict) -> dict | None:
    if "online" not in fit["resolved"]:
        return None
    reached, n_calls = fit["resolved"]["online"]
    recent = fit["losses"][::-1][: min(n_calls, _CALLS)]
    return {
        "reached": reached,
        "excess": 0.0 if reached is None else float((recent - reached).sum() / _CALLS),
        "n_rows": n_calls * _ROWS,
        "unsummarised": fit["unsummarised"],
        "drift": {},
    }

"""The state of online learning in format 1, whose drift detectors start afresh."""

_CALLS = 8  # The latest calls, whose losses are the usual one.
_ROWS = 32  # A guess at the rows in each call, which were not counted.


def upgrade_online(fit: dict) -> dict | None:
    if "online" not in fit["resolved"]:
        return None
    reached, n_calls = fit["resolved"]["online"]
    recent = fit["losses"][::-1][: min(n_calls, _CALLS)]
    return {
        "reached": reached,
        "usual": float(recent.mean()) if len(recent) else reached,
        "n_rows": n_calls * _ROWS,
        "unsummarised": fit["unsummarised"],
        "drift": {},
    }

"""The state of online learning in format 1."""


def upgrade_online(fit: dict) -> dict | None:
    if "online" not in fit["resolved"]:
        return None
    reached, n_calls = fit["resolved"]["online"]
    return {"reached": reached, "n_calls": n_calls, "unsummarised": fit["unsummarised"]}

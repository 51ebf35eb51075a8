"""A tally of format 1, whose rows had no weights."""


def upgrade_tally(state: dict) -> dict:
    if "classes" in state:
        return state
    n_rows = state["n_rows"]
    targets = [
        (float(n_rows), mean, scatter, squares, distances)
        for squares, distances, mean, scatter in state["outputs"]
    ]
    return {"n_rows": n_rows, "targets": targets, "quantiles": None}

"""The examples of intervals and of counts run, and hold their own beside boosting."""

import runpy
from pathlib import Path

import matplotlib
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
matplotlib.use("Agg")


def run(name, argument):
    scores = runpy.run_path(str(EXAMPLES / name))["main"](argument)
    return scores["WNNRegressor"], scores["HistGradientBoostingRegressor"]


def test_the_forecast_holds_for_a_later_period(tmp_path):
    ours, boosting = run("forecast_intervals.py", tmp_path / "forecast.png")
    assert ours["pinball loss"] < boosting["pinball loss"]
    assert 0.78 < ours["inside the band"] < 0.97  # Half a year is few rows.
    assert (tmp_path / "forecast.png").read_bytes().startswith(b"\x89PNG")


def test_the_claims_add_up():
    ours, boosting = run("claim_counts.py", 12_000)
    assert ours["Poisson deviance"] < boosting["Poisson deviance"]
    assert ours["expected / actual claims"] == pytest.approx(1, abs=0.12)

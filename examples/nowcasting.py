"""Estimate the present value of a series before it is measured, and keep learning.

    python nowcasting.py                       # a synthetic stand-in
    python nowcasting.py air.csv --target co   # evenly spaced rows, oldest first

Each estimate uses the series' earlier values and the other columns' present ones. A
network is fitted on the first half; the second half then arrives as a stream.
"""

import numpy as np
import pandas as pd
from common import Report, count, make_parser, read_table
from quickstart import run
from streamz import Stream

import dask_wnn.streaming  # noqa: F401  (gives streams the wnn_learn node)
from dask_wnn import SlidingWindowLearner, WNNRegressor
from dask_wnn.plotting import plot_stream_metrics


def add_lags(X, y, n_lags):
    """Give the features with the series' past, its last value, and its change since.

    The network predicts that change, so a prediction of zero is the baseline.
    """
    series = pd.Series(y, X.index, float)
    last = series.shift(1)
    steps = {f"change {i} ago": series.diff().shift(i) for i in range(1, n_lags)}
    past = pd.DataFrame({"last value": last, **steps})
    features = pd.concat([X.add_prefix("now: "), past], axis=1)
    return features[n_lags:], last[n_lags:], (series - last)[n_lags:]


def in_time_order(X, y):
    """Sort by the first date column, if any. Dates never recur, so drop them."""
    for name, column in X.select_dtypes(["object", "string"]).items():
        if column.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            X = X.assign(**{name: pd.to_datetime(column, format="ISO8601", utc=True)})
    dates = X.select_dtypes(["datetime", "datetimetz"])
    if dates.empty:
        return X, y
    if dates.iloc[:, 0].isna().any():
        raise ValueError(f"{dates.columns[0]!r} has missing dates; remove those rows.")
    order = dates.iloc[:, 0].argsort(kind="stable").to_numpy()
    return X.drop(columns=dates.columns).iloc[order].reset_index(drop=True), y[order]


def synthetic(n_hours):
    """Make a pollutant's level, and a noisy sensor that loses its sensitivity."""
    rng = np.random.default_rng(0)
    hours = np.arange(n_hours)
    weather = pd.Series(rng.normal(size=n_hours)).ewm(span=12).mean()
    level = np.exp(0.5 * np.sin(2 * np.pi * hours / 24) + weather)
    sensor = level * np.linspace(1, 0.3, n_hours) + rng.normal(0, 0.03, n_hours)
    return pd.DataFrame({"hour": hours % 24, "sensor": sensor}), level.to_numpy()


def main():
    parser = make_parser(__doc__, "CSV or Parquet, in time order or with a date column")
    parser.add_argument("--lags", type=count, default=24, help="past values to use")
    parser.add_argument("--batch", type=count, default=24, help="rows between updates")
    options = parser.parse_args()
    X, y = (
        read_table(options)
        if options.path
        else synthetic(400 if options.quick else 8000)
    )
    report = Report(options, "synthetic")
    if len(y) < options.lags + 20:
        raise ValueError(f"{len(y)} rows are too few for --lags {options.lags}.")
    X, last, change = add_lags(*in_time_order(X, y), options.lags)
    half = len(X) // 2

    model = WNNRegressor(max_iter=2 if options.quick else "auto", random_state=0)
    model.fit(X.iloc[:half], change.iloc[:half])

    # The learner carries on from a copy. It scores each batch before learning it.
    learner = SlidingWindowLearner(model)
    source = Stream()
    results = source.wnn_learn(learner, on_error="raise").sink_to_list()
    for start in range(half, len(X), options.batch):
        rows = slice(start, start + options.batch)
        source.emit((X.iloc[rows], change.iloc[rows]))

    estimates = {
        "last value": 0.0,
        "fitted on history": model.predict(X.iloc[half:]),
        "carried on in the stream": np.concatenate([r.predictions for r in results]),
    }
    errors = pd.DataFrame({k: v - change.iloc[half:] for k, v in estimates.items()})
    table = pd.DataFrame(
        {"MAE": errors.abs().mean(), "RMSE": (errors**2).mean() ** 0.5}
    )
    report.table("nowcasting", table.reset_index(names="estimate"))

    with report.figure("nowcasting", 2) as (left, right):
        measured = (last + change).iloc[half:].tail(100)
        left.plot(measured, c="black", label="measured")
        left.plot(measured + errors["carried on in the stream"], label="estimated")
        left.set(xlabel="row", title="The latest rows")
        left.legend()
        plot_stream_metrics(learner, "mae", ax=right).set_title("The stream")


if __name__ == "__main__":
    run(main)

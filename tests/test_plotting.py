import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError

from dask_wnn import (
    ReorderingEnsembleClassifier,
    SlidingWindowLearner,
    WNNClassifier,
    WNNRegressor,
)
from dask_wnn.plotting import (
    plot_contributions,
    plot_error_correlations,
    plot_forecast,
    plot_importances,
    plot_loss_curves,
    plot_stream_metrics,
    plot_wavelets,
)

matplotlib.use("Agg")
X, y = make_moons(300, noise=0.3, random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")
    yield
    plt.close("all")


def network(**settings):
    defaults = {"hidden_layer_sizes": (8,), "max_iter": 6, "random_state": 0}
    return WNNClassifier(**defaults | settings)


def learner_of(estimator):
    learner = SlidingWindowLearner(estimator)
    for rows in np.split(np.arange(300), 6):
        learner.update(X[rows], y[rows])
    return learner


def ensemble(**settings):
    """Members 0 and 2 differ in nothing but their seeds."""
    members = [network(), network(activation="tanh", max_iter=60), network()]
    return ReorderingEnsembleClassifier(members, random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("plot", "make"),
    [
        (plot_loss_curves, lambda: network().fit(X, y)),
        (plot_wavelets, lambda: network().fit(X, y)),
        (plot_loss_curves, lambda: network(n_members=2).fit(X, y)),
        (plot_wavelets, lambda: network(n_members=2).fit(X, y)),
        (plot_importances, lambda: network(n_members=2).fit(X, y)),
        (plot_stream_metrics, lambda: learner_of(network())),
        (plot_error_correlations, ensemble),
    ],
)
def test_draws_on_the_given_axes_and_refuses_other_objects(plot, make):
    figure, (other, ax) = plt.subplots(1, 2)
    assert plot(make(), ax=ax) is ax
    figure.canvas.draw()
    assert ax.has_data() and not other.has_data()
    with pytest.raises(TypeError, match="not a list"):
        plot([1.0, 0.5])
    assert plt.get_fignums() == [figure.number]


def test_loss_curves_mark_the_least_validation_loss():
    model = network(early_stopping=True, n_iter_no_change=6).fit(X, y)
    training, validation, best = plot_loss_curves(model).lines
    assert_array_equal(training.get_xdata(), range(1, model.n_iter_ + 1))
    assert_array_equal(training.get_ydata(), model.loss_curve_)
    assert_array_equal(validation.get_ydata(), model.validation_loss_curve_)
    least = min(zip(model.validation_loss_curve_, range(1, 7), strict=False))
    assert best.get_xydata().tolist() == [[least[1], least[0]]]


def test_without_validation_there_is_one_curve():
    assert len(plot_loss_curves(network(early_stopping=False).fit(X, y)).lines) == 1


@pytest.mark.parametrize(
    ("activation", "wavelet"),
    [
        ("morlet", lambda t: np.cos(1.75 * t) * np.exp(-(t**2) / 2)),
        ("gaussian", lambda t: np.exp(-(t**2))),
        ("mexican_hat", lambda t: (1 - t**2) * np.exp(-(t**2) / 2)),
    ],
)
def test_wavelets_are_the_strongest_units_as_learned(activation, wavelet):
    model = network(hidden_layer_sizes=(4, 5), activation=("tanh", activation)).fit(
        X, y
    )
    lines = plot_wavelets(model, layer=1, n_units=2).lines
    strongest = np.argsort(-abs(model.coefs_[2][:, 0]))[:2]
    for line, unit in zip(lines, strongest, strict=True):
        s, values = line.get_data()
        t = (s - model.translations_[1][unit]) / model.dilations_[1][unit]
        assert_allclose(values, wavelet(t), atol=1e-4)


def test_stream_metrics_follow_the_history():
    learner = learner_of(network())
    lines = plot_stream_metrics(learner, ["auc", "log_loss"]).lines
    names = "auc", "cumulative_auc", "log_loss", "cumulative_log_loss"
    for line, name in zip(lines, names, strict=True):
        assert_array_equal(line.get_xdata(), range(6))
        assert_array_equal(line.get_ydata(), learner.history_[name])
    assert plot_stream_metrics(learner_of(WNNRegressor((4,)))).get_ylabel() == "MAE"


def test_error_correlations_mark_the_dropped_members():
    model = ensemble(threshold=0.0, validation_fraction=0.3)
    ax = plot_error_correlations(model)
    assert_allclose(ax.images[0].get_array().filled(1), model.error_correlations_)
    dropped = np.flatnonzero(~model.selected_).tolist()
    assert len(dropped) == 2
    assert ax.collections[0].get_offsets().tolist() == [[i, i] for i in dropped]


def test_what_cannot_be_drawn_is_named_and_opens_no_figure():
    with pytest.raises(NotFittedError):
        plot_loss_curves(network())
    with pytest.raises(ValueError, match="layer must be 0 to 0"):
        plot_wavelets(network().fit(X, y), layer=1)
    with pytest.raises(ValueError, match="no scored batch"):
        plot_stream_metrics(SlidingWindowLearner(network()))
    with pytest.raises(ValueError, match=r"among .*accuracy.*got 'mse'"):
        plot_stream_metrics(learner_of(network()), "mse")
    with pytest.raises(ValueError, match="held no rows out"):
        plot_error_correlations(ensemble(validation_fraction=0))
    assert not plt.get_fignums()


def test_drift_alarms_are_marked():
    learner = SlidingWindowLearner(WNNRegressor(random_state=0))
    rng = np.random.default_rng(0)
    for i, rows in enumerate(rng.normal(size=(50, 100, 2))):
        learner.update(rows, rows[:, 0] * (1 if i < 40 else -1))
    (lines,) = plot_stream_metrics(learner).collections
    marked = [segment[0, 0] for segment in lines.get_segments()]
    assert marked == learner.history_.query("drift").index.tolist()
    assert {40, 41} & {*marked}


@pytest.fixture(scope="module")
def sales():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=400)
    table = pd.DataFrame({"$a^$": rng.normal(size=400), "day": days, "shop": "$x_$"})
    units = (5 * table["$a^$"] + days.day_of_week + rng.normal(size=400)).rename("$_$")
    levels = [0.95, 0.5, 0.05]
    model = WNNRegressor((8,), loss="quantile", quantile=levels, random_state=0)
    return model.fit(table, units), table, units


def names(ax):
    ax.figure.canvas.draw()  # It fails if a name is taken for mathematics.
    return [label.get_text() for label in ax.get_yticklabels()]


def test_importances_are_sorted_and_named(sales):
    ax = plot_importances(sales[0], 2)
    assert names(ax) == ["$a^$", "day"]
    assert_allclose(
        [bar.get_width() for bar in ax.patches], sales[0].feature_importances_[:2]
    )


def test_contributions_lead_from_the_baseline_to_the_prediction(sales):
    model, table, _ = sales
    table = table.assign(**{"$a^$": 2.5})
    ax = plot_contributions(model, table, 6, output=0.5)
    assert names(ax) == ["$a^$ = 2.5", "day = 2024-01-07", "shop = $x_$"]
    first, last = plot_contributions(model, table, 6, output=0.5, n_features=1).patches
    assert first.get_x() == pytest.approx(model.explain(table[:1], 0.5)["baseline"][0])
    assert last.get_x() == pytest.approx(first.get_x() + first.get_width())
    assert last.get_x() + last.get_width() == pytest.approx(model.predict(table)[6, 1])


def test_a_forecast_runs_along_the_date_and_states_its_coverage(sales):
    model, table, units = sales
    ax = plot_forecast(model, table[::-1], units[::-1])
    ax.figure.canvas.draw()
    (high, median, low), (line, points) = model.predict(table).T, ax.lines
    assert_array_equal(line.get_xdata(), table["day"])
    assert_array_equal(line.get_ydata(), median)
    assert_array_equal(points.get_ydata(), units)
    assert {*ax.collections[0].get_paths()[0].vertices[:, 1]} == {*low, *high}
    label = f"5% to 95% (holds {units.between(low, high).mean():.0%})"
    assert ax.get_legend_handles_labels()[1] == [label, "median", "observed"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "$_$")
    with pytest.raises(TypeError, match="needs a WNNRegressor"):
        plot_forecast(network().fit(X, y), X)

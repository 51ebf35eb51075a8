"""Raw, everyday tables with default parameters, beside CatBoost, LightGBM and RealMLP.

The tables are from the Rdatasets collection. "hard" ones are large and noisy, have free
text, or are tested on later rows or on new people. Each has one fixed split. The error
is the RMSE, 1 − AUC, or the log loss if there are more than two classes.

We get the raw frames. The trees get categories as such, dates as seconds and five
calendar columns, and free text as CatBoost's text features or, for LightGBM, as 30
TF-IDF topics. Every fit has one core, and its CPU time is measured.

CatBoost runs only with --slow-peers, which stores its errors. RealMLP's stored errors
are those of pytabkit's RealMLP_TD, stopped on cross-entropy and without label
smoothing, on the same splits; this suite does not run it.

The tables in ``UNSEEN`` were set aside before the defaults were chosen. Those were
chosen on the training rows of the others.
"""

import json
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from ..harness.metrics import geometric_mean
from ..harness.models import LONE, OURS, for_target, load_kernels, wnn
from ..harness.processes import on_each_core
from ..harness.raw_tables import for_trees, is_free_text, load_raw, scores
from ..harness.tables import write_table
from ..harness.timing import cpu_seconds

STORED = Path(__file__).with_name("everyday_peers.json")
CHART = Path(__file__).parents[2] / "docs/images/error-and-time.png"
UNSEEN = [
    *("phone_churn", "health_cover", "diamonds", "lecture_ratings", "check_times"),
    *("hotel_rates_later", "costs_new_people", "ratings_new_students"),
]


def lightgbm(X, y):
    model = for_target(
        y, LGBMClassifier, LGBMRegressor, random_state=0, n_jobs=1, verbose=-1
    )
    topics = [
        (name, make_pipeline(TfidfVectorizer(), TruncatedSVD(30, random_state=0)), name)
        for name in X
        if is_free_text(X[name])
    ]
    if not topics:
        return model
    reader = ColumnTransformer(topics, remainder="passthrough")
    return make_pipeline(reader, model)


def catboost(X, y):
    return for_target(
        y,
        CatBoostClassifier,
        CatBoostRegressor,
        cat_features=X.select_dtypes("category").columns.tolist(),
        text_features=[name for name in X if is_free_text(X[name])] or None,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )


MODELS = {
    "CatBoost": catboost,
    OURS: lambda X, y: wnn(y),
    LONE: lambda X, y: wnn(y, n_members=1),
    "LightGBM": lightgbm,
}


def list_tables(settings):
    """Name every table as folder/name."""
    files = (
        sorted((settings.data / f).glob("*.parquet")) for f in ("hard", "everyday")
    )
    names = [f"{path.parent.name}/{path.stem}" for paths in files for path in paths]
    return settings.pick(names, names[::8])


def evaluate(settings, model_name, name):
    split = load_raw(settings, name)
    if model_name not in (OURS, LONE):
        split = for_trees(split)
    model = MODELS[model_name](split.X_train, split.y_train)
    load_kernels()
    time = cpu_seconds(model.fit, split.X_train, split.y_train)
    return {"table": name, "model": model_name, "seconds": time} | scores(model, split)


def run(settings):
    stored, names = json.loads(STORED.read_text("utf-8")), list_tables(settings)
    models = [name for name in MODELS if settings.slow_peers or name not in stored]
    found = on_each_core(evaluate, list(product([settings], models, names)))
    if "CatBoost" in models and not settings.quick:
        stored["CatBoost"] = {
            row["table"]: {
                k: round(row[k], 6) for k in ("error", "log loss") if row[k] > 0
            }
            for row in found
            if row["model"] == "CatBoost"
        }
        STORED.write_text(json.dumps(stored, indent=1) + "\n", "utf-8")
    found += [
        {"table": name, "model": peer} | figures
        for peer, tables in stored.items()
        for name, figures in tables.items()
        if peer not in models and name in names
    ]
    results = pd.DataFrame(found).set_index(["table", "model"])
    errors, losses, times = (
        results[k].unstack() for k in ("error", "log loss", "seconds")
    )
    order = [OURS, LONE, "CatBoost", "LightGBM", "RealMLP"]
    for name, figures in {
        "errors": errors,
        "log-loss": losses,
        "seconds": times,
    }.items():
        table = figures[order].dropna(how="all").dropna(how="all", axis=1)
        write_table(
            settings, f"everyday-{name}", table.reset_index().to_dict("records")
        )
    write_table(settings, "everyday-summary", summarise(errors))
    totals = times.sum(min_count=len(names)).dropna()
    rows = [{"model": model, "CPU seconds": time} for model, time in totals.items()]
    write_table(settings, "everyday-total-seconds", rows)
    if "CatBoost" in models and not settings.quick:
        draw(errors, times, CHART)


def relative(errors, model, peer, names):
    ratios = (errors.loc[names, model] / errors.loc[names, peer]).dropna()
    if ratios.empty:
        return ""
    return f"{geometric_mean(ratios):.3f} ({ratios.min():.2f} to {ratios.max():.2f})"


def is_unseen(name):
    return name.split("/")[1] in UNSEEN


def summarise(errors):
    """Our error relative to each peer's: the geometric mean, and the range."""
    groups = {
        "set aside": is_unseen,
        "everyday": lambda name: name.startswith("everyday"),
        "hard": lambda name: name.startswith("hard"),
        "all": bool,
    }
    return [
        {"model": model, "tables": f"{len(names)} {group}"}
        | {
            f"relative to {peer}": relative(errors, model, peer, names)
            for peer in ("CatBoost", "LightGBM", "RealMLP")
        }
        for model in (OURS, LONE)
        for group, belongs in groups.items()
        if (names := [*filter(belongs, errors.index)])
    ]


def draw(errors, times, path):
    """Chart error against time, on the tables that were set aside."""
    names = [*filter(is_unseen, errors.index)]
    figure, ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for model in MODELS:
        ratios = errors.loc[names, model] / errors.loc[names, "CatBoost"]
        point = times.loc[names, model].sum(), geometric_mean(ratios)
        ax.scatter(*point, 60, "tab:blue" if model in (OURS, LONE) else "tab:gray")
        ax.annotate(
            model.strip("`"), point, (0, 8), textcoords="offset points", ha="center"
        )
    ax.set(
        xscale="log",
        xlabel="CPU seconds to fit them all",
        ylabel="error, relative to CatBoost (lower is better)",
        title=f"{len(names)} tables that took no part in tuning",
    )
    ax.margins(0.15)
    figure.savefig(path, dpi=100)

"""Predict motor claims from policies that were in force for different times.

    python claim_counts.py

The policies are simulated. Each model learns the claims for a year in force, weighted
by the years. That is the same as a Poisson model of the counts with an offset.
"""

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

from dask_wnn import WNNRegressor


def simulate_policies(n_rows):
    rng = np.random.default_rng(0)
    age, region = rng.integers(18, 85, n_rows), rng.integers(0, 20, n_rows)
    power, mileage = rng.gamma(9, 10, n_rows), rng.lognormal(9.3, 0.5, n_rows)
    risk = np.exp((18 - age) / 8) * power / 70 + ((age - 50) / 45) ** 2
    risk += 0.5 * np.log(mileage / 11_000) + rng.normal(0, 0.25, 20)[region]
    years = rng.uniform(0.05, 1.5, n_rows).clip(max=1)
    X = pd.DataFrame(
        {
            "age": age,
            "power": power,
            "mileage": np.where(rng.random(n_rows) < 0.1, np.nan, mileage),
            "region": pd.Categorical([f"R{code}" for code in region]),
        }
    )
    return X, rng.poisson(years * 0.1 * np.exp(risk)), years


def main(n_rows=60_000):
    X, X_new, claims, new_claims, years, new_years = train_test_split(
        *simulate_policies(n_rows), random_state=0
    )
    models = {
        "WNNRegressor": WNNRegressor(loss="poisson", random_state=0),
        "HistGradientBoostingRegressor": HistGradientBoostingRegressor(
            "poisson", random_state=0
        ),
        "one rate for all": DummyRegressor(),
    }
    scores = {}
    for name, model in models.items():
        model.fit(X, claims / years, sample_weight=years)
        expected = model.predict(X_new) * new_years
        scores[name] = {
            "Poisson deviance": mean_poisson_deviance(new_claims, expected),
            "expected / actual claims": expected.sum() / new_claims.sum(),
        }
    print(pd.DataFrame(scores).T.round(4))
    return scores


if __name__ == "__main__":
    main()

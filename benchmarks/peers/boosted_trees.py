"""Run in the peers' own environment: fits bagged LightGBM and CatBoost to one table.

Reads train.csv and test.csv in the working folder, and writes peers.json. With `--save`, it also
leaves one LightGBM model there, in the two forms that MLServer loads. With
`--directions`, a JSON object of 1 or -1 by column, it fits only LightGBM, under those constraints.
"""

import argparse
import json
import time
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.compose import make_column_transformer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

LEARNING_RATE, FOLDS, PATIENCE, MOST_ROUNDS = 0.05, 5, 40, 5000


def bagged_lightgbm(X, y, categorical, **more):
    """One model for each fold, stopped early on it."""
    n_classes = y.max() + 1
    params = {"objective": "binary", "learning_rate": LEARNING_RATE, "verbose": -1, **more}
    if n_classes > 2:
        params |= {"objective": "multiclass", "num_class": n_classes}
    for fitted, held_out in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y):
        rows = lightgbm.Dataset(X[fitted], y[fitted], categorical_feature=categorical)
        yield lightgbm.train(
            params,
            rows,
            MOST_ROUNDS,
            valid_sets=[rows.create_valid(X[held_out], y[held_out])],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--save", action="store_true")
    parser.add_argument("--directions", type=json.loads)
    options = parser.parse_args()
    train, test = (
        pd.read_csv(name, na_values="?", skipinitialspace=True)
        for name in ("train.csv", "test.csv")
    )
    classes, y = np.unique(train.pop(train.columns[-1]), return_inverse=True)
    words = list(train.select_dtypes(exclude=["number", "bool"]))
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encoder = make_column_transformer((codes, words), remainder="passthrough")
    X, X_test = encoder.fit_transform(train).astype(float), encoder.transform(test).astype(float)
    categorical = list(range(len(words)))
    if options.directions:
        names = [*words, *train.columns.drop(words)]
        signs = [options.directions.get(name, 0) for name in names]
        result = {"classes": classes.tolist()}
        for method in ("basic", "advanced"):
            limits = {"monotone_constraints": signs, "monotone_constraints_method": method}
            bag = bagged_lightgbm(X, y, categorical, **limits)
            mean = np.mean([model.predict(X_test) for model in bag], axis=0)
            result[method] = np.column_stack([1 - mean, mean]).tolist()
        Path("peers.json").write_text(json.dumps(result))
        return
    bag = list(bagged_lightgbm(X, y, categorical))
    mean = np.mean([model.predict(X_test) for model in bag], axis=0)

    # CatBoost takes no gap in a category.
    filled, filled_test = (table.fillna(dict.fromkeys(words, "?")) for table in (train, test))
    catboost = CatBoostClassifier(cat_features=words, verbose=False, allow_writing_files=False)
    started = time.perf_counter()
    catboost.fit(filled, y)
    seconds = time.perf_counter() - started

    found = encoder.named_transformers_["ordinalencoder"].categories_ if words else []
    result = {
        "classes": classes.tolist(),
        "lightgbm": (mean if mean.ndim == 2 else np.column_stack([1 - mean, mean])).tolist(),
        "catboost": catboost.predict_proba(filled_test).tolist(),
        "catboost_seconds": seconds,
        "categories": {name: values.tolist() for name, values in zip(words, found, strict=True)},
    }
    Path("peers.json").write_text(json.dumps(result))

    if options.save:
        rounds = round(np.mean([model.best_iteration for model in bag]))
        single = lightgbm.LGBMClassifier(
            n_estimators=rounds, learning_rate=LEARNING_RATE, n_jobs=1, verbose=-1
        ).fit(X, y, categorical_feature=categorical)
        joblib.dump(make_pipeline(encoder, single), "pipeline.joblib")
        single.booster_.save_model("booster.bst")


if __name__ == "__main__":
    main()

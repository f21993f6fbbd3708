"""Generated tables, as dicts of columns, and the models of them that several tests export."""

import csv
import io
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np

from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.training.model import train_model

DEBT, INCOME, PLAN = 'debt"; DROP TABLE rows; --', "in.come %s\\", "pl'an\n?"
PLANS = ["O'Neil", 'a "b"', "x;y -- z", "back\\slash\\", "100%", "two\nlines", "École", "a", "A"]


def as_file(columns):
    file = io.StringIO()
    csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return file.getvalue().encode()


def trained(columns, **options):
    options = {"algorithm": "softmax", "target": "y", "test_size": 0.2} | options
    return train_model(as_file(columns), **options)


def without(columns, *names):
    return {name: cells for name, cells in columns.items() if name not in names}


def customers(rows, seed=0, classes=2):
    """Its label needs a ratio, a cross, a target encoding, steps and the gaps."""
    random = np.random.default_rng(seed)
    debt, income = random.lognormal(0, 1, (2, rows)).round(1)
    plan, shop, level, grade = (random.integers(0, n, rows) for n in (len(PLANS), 120, 4, 3))
    is_member, is_new = random.random((2, rows)) < 0.4
    score = 3 * np.sign(debt - 1.3 * income) + 2 * np.sin(shop) + is_member - is_new + (grade == 1)
    score += 2 * (-1) ** (plan + level) + random.normal(size=rows)
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)

    def with_gaps(cells):
        return [None if random.random() < 0.04 else cell for cell in np.asarray(cells).tolist()]

    return {
        DEBT: with_gaps(debt),
        INCOME: with_gaps(income),
        PLAN: with_gaps(np.array(PLANS)[plan]),
        "shop": [f"Shop {each}" for each in shop],
        "_sx1": with_gaps(level),
        "source": with_gaps(np.array([0.1, 0.25, 1.5])[grade]),
        "member": with_gaps(is_member),
        "label": is_new.astype(int).tolist(),
        "y": [["no", "y'es", "may;be", "No\\w"][each] if classes < 5 else int(each) for each in y],
    }


@cache
def customer_model(rows=200, classes=2, basis="none", threshold=None, **params):
    """With `params`, an SVM."""
    options = {"algorithm": "svm", "params": params} if params else {}
    options |= {"categorical": ["_sx1", "source", "shop"], "basis": basis, "threshold": threshold}
    return trained(customers(rows, classes=classes), missing_values=["-999", "unknown"], **options)


def new_customers(rows=150):
    """With values that training never saw, zeros to divide by, and numbers far out of range."""
    columns = without(customers(rows, seed=1), "y")
    columns[DEBT][:7] = [0.0, 1.0, 0.0, -999.0, 1e12, -1e12, 1e-12]
    columns[INCOME][:7] = [0.0, 0.0, 1.0, 2.0, 1e-9, 3.0, -999.0]
    columns[PLAN][:8] = ["new", "", " o'neil ", "ÉCOLE", "unknown", "Unknown", "N/A", " A"]
    columns["shop"][4:9] = ["Shop 500", "SHOP 7", None, "shop 8.", "null"]
    columns["shop"][9] = "\U0001f600 İß"
    columns["_sx1"][2:4] = [77, -999]
    columns["source"][5] = 0.3
    return columns


@cache
def spelling_model():
    """And rows that spell its categories in other ways, with no-break spaces or in full width."""
    known = ["1 000 à 2 000", "ABC商事", "ｶﾀｶﾅ", "plain"]
    model = trained({"kind": known * 10, "y": ["a", "b", "c", "d"] * 10}, keep=["kind"])
    cells = ["1\xa0000 à 2\u202f000", "\xa0plain\xa0", "\uff21\uff22\uff23商事", "カタカナ"]
    return model, {"kind": [*cells, "plain\xa0" * 9, "1\xa0000"], "other": [1] * 6}


def blended(first, second, weight=0.6):
    pipeline = replace(first.pipeline, partner=second.pipeline, weight=weight)
    return Predictor(Artifact(first.card, pipeline))


def moments(rows, seed=0):
    random = np.random.default_rng(seed)
    hours = random.integers(0, 3 * 365 * 24, rows).tolist()
    return [datetime(2021, 1, 1) + timedelta(hours=each) for each in hours]

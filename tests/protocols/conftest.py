import pytest

from tests.samples import columns, customers, to_csv


@pytest.fixture(scope="session")
def mixed(server):
    """A model with categories, three of its rows by column, and their probabilities."""
    fields = {"target": "churn", "algorithm": "softmax", "ignore": "age,joined,comment"}
    server.train_on(to_csv(customers()), name="mixed", **fields)
    by_column = {
        "plan": ["monthly", "yearly", "yearly"],
        "spend": [95.5, 12, 60],
        "region": ["NA", "EU", "EU"],
    }
    rows = [dict(zip(by_column, row, strict=True)) for row in zip(*by_column.values(), strict=True)]
    return by_column, [server.probabilities(row, model="mixed") for row in rows]


@pytest.fixture(scope="session")
def numbered(server):
    """A model with one feature and integer labels."""
    server.train_on(
        columns(x=[0.5, 1.5, 8.5, 9.5] * 5, y=[7, 7, -2, -2] * 5),
        name="numbered",
        algorithm="softmax",
    )
    return "numbered"

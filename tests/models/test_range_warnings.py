"""Wrong units and impossible signs draw a warning, and ordinary values do not."""

import numpy as np
import pytest

from separatrix import train_model
from separatrix.models.features.number import NumberFeature
from separatrix.models.features.samples import Samples
from tests.samples import columns

SHAPES = {
    "normal": lambda rng, n: rng.normal(100, 15, n),
    "near zero": lambda rng, n: rng.normal(2, 1, n),
    "uniform": lambda rng, n: rng.uniform(0, 100, n),
    "skewed": lambda rng, n: rng.lognormal(3, 1, n),
    "counts": lambda rng, n: rng.poisson(4, n).astype(float),
    "debts": lambda rng, n: -rng.exponential(50, n),
}


def usual_range(values):
    samples = Samples([NumberFeature(name="x")], [0], np.c_[values], np.zeros(len(values)))
    return samples.profiled_features()[0].usual_range()


def test_a_mass_in_kilograms_or_below_zero_is_warned_of():
    masses = np.linspace(2700, 6300, 60).round(1)
    model = train_model(columns(mass=masses, y=masses > 4000), algorithm="softmax")
    assert model.predict([[2000], [2700], [6300], [8000]]).warnings == []
    for mass, advice in ((3.8, "unit"), (0, "unit"), (3.8e6, "unit"), (-500, "sign and the unit")):
        (warning,) = model.predict([[mass]]).warnings
        assert warning.code == "out_of_range"
        assert warning.message.endswith(f"that was 2700 to 6300, so check the {advice}")


@pytest.mark.parametrize(
    ("values", "usual", "unusual"),
    [
        (np.geomspace(20_000, 5e6, 500), [9000], [50, -1]),
        (-np.linspace(2700, 6300, 60), [-2000], [-3.8, 500]),
        (np.arange(100.0) % 10, [0, 15], [-1]),
        (1 + np.arange(100.0) % 4, [0], [-1]),
        (np.linspace(-1, 50, 100), [-20, 0], [-100]),
        (np.array([1.5, 4, 9, 12, 20]), [-1, 0], [100]),
    ],
)
def test_what_is_usual_follows_the_sign_and_scale_of_training(values, usual, unusual):
    low, high = usual_range(values)
    assert [value for value in usual + unusual if low <= value <= high] == usual


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rows", "most"), [(30, 0.02), (300, 0.003)])
def test_training_rows_never_warn_and_new_ones_seldom(shape, rows, most):
    rng, rates = np.random.default_rng(0), []
    for _ in range(100):
        values, new = SHAPES[shape](rng, rows), SHAPES[shape](rng, 1000)
        low, high = usual_range(values)
        assert low <= values.min() <= values.max() <= high
        rates.append(np.mean((new < low) | (new > high)))
    assert np.mean(rates) < most

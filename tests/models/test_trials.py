"""Held-out rows choose between two readings of a column."""

import io

import numpy as np
import pytest

from separatrix.models.training import trials
from separatrix.models.training.data import TrainingData
from separatrix.models.training.model import train_model
from tests.models.test_roles import prepared, said
from tests.samples import columns

N = 600


def roles(data):
    return {feature.name: feature.kind for feature in data.samples.features if feature.name != "x"}


def table(y, **values):
    return columns(x=np.random.default_rng(9).normal(size=len(y)).round(2), **values, y=y)


def accuracy(file, **options):
    return train_model(file, algorithm="softmax", **options).card.metrics.accuracy


def noisy(rng, y, share=0.05):
    return y ^ (rng.random(len(y)) < share)


def words(rng, count):
    return np.array(["".join(rng.choice(list("BDGKLMNPRSTAEIOU"), 7)) for _ in range(count)])


@pytest.mark.parametrize("numbers", [np.arange(40), 100_003 + 977 * np.arange(40), np.arange(5)])
def test_whole_numbers_whose_order_means_nothing_are_codes(numbers):
    rng = np.random.default_rng(0)
    which = rng.integers(len(numbers), size=N)
    risky = rng.random(40) < 0.5 if len(numbers) == 40 else np.arange(5) % 2 == 0
    file = table(noisy(rng, risky[which]), unit=numbers[which])
    assert roles(prepared(file)) == {"unit": "category"}
    assert accuracy(file) > 0.9
    assert roles(prepared(file, numeric="unit")) == {"unit": "number"}


@pytest.mark.parametrize(
    "shape",
    [lambda n: n > 23, lambda n: abs(n - 20) > 9, lambda n: n == 0, lambda n: n % 40 // 10 == 1],
    ids=["step", "bowl", "zero", "band"],
)
def test_a_quantity_with_a_curve_stays_a_number(shape):
    rng = np.random.default_rng(0)
    level = rng.integers(40, size=3000)
    assert roles(prepared(table(noisy(rng, shape(level)), level=level))) == {"level": "number"}


def test_an_amount_that_only_identifies_its_customer_stays_a_number():
    rng = np.random.default_rng(0)
    who = rng.integers(50, size=N)
    limit, height = rng.integers(1000, 9000, 50)[who], rng.normal(size=50).round(3)[who]
    y = noisy(rng, (rng.random(50) < 0.5)[who])
    file = table(y, who=words(rng, 50)[who], limit=limit, height=height)
    assert roles(prepared(file))["limit"] == "number"


def test_codes_that_resemble_dates_are_categories_and_real_dates_are_not():
    rng = np.random.default_rng(0)
    which = rng.integers(30, size=N)
    y = noisy(rng, (rng.random(30) < 0.5)[which])
    codes = np.array([f"{9 + 2 * n:02}.0{3 + n % 2}.0{1 + n % 5}" for n in range(30)])
    model = train_model(table(y, course=codes[which]), algorithm="softmax")
    assert (model.card.metrics.accuracy > 0.9, model.card.held_out_by) == (True, {})
    assert len(model.predict([{"x": 0, "course": "99.99.01"}]).labels) == 1
    days = np.array([f"{n + 1:02}.03.24" for n in range(30)])
    assert roles(prepared(table(y, day=days[which]), day_first=True)) == {"day": "date"}


def test_a_few_names_with_a_number_each_are_a_text():
    rng = np.random.default_rng(0)
    which, shops = rng.integers(6, size=300), words(rng, 6)
    paid_to = [f"{shops[n]} #{rng.integers(1000, 9999)}" for n in which]
    assert accuracy(table(which % 3, paid_to=paid_to)) > 0.97


def test_descriptions_that_often_repeat_are_a_text_if_their_words_tell_more():
    rng = np.random.default_rng(0)
    shop, town = rng.integers(12, size=N), rng.zipf(1.4, N) % 60
    described = np.char.add(words(rng, 12)[shop], np.char.add(" ", words(rng, 60)[town]))
    file = table(shop % 4, description=described)
    assert roles(prepared(file)) == {"description": "text"}
    assert accuracy(file) > accuracy(file, categorical="description") + 0.1


def test_the_length_of_a_call_is_not_taken_for_a_time_of_day():
    rng = np.random.default_rng(0)
    seconds = rng.integers(1200, size=400)
    file = table(noisy(rng, seconds > 500), call=[f"00:{n // 60:02}:{n % 60:02}" for n in seconds])
    model = train_model(file, algorithm="softmax")
    assert (model.card.features[1].kind, model.card.metrics.accuracy > 0.88) == ("duration", True)
    assert roles(prepared(file, model.card.as_previous())) == {"call": "duration"}
    at_night = table(
        noisy(rng, abs(seconds - 600) > 350), at=[f"{n // 50:02}:{n % 50:02}:00" for n in seconds]
    )
    assert roles(prepared(at_night)) == {"at": "date"}
    rows = [{"x": 0, "call": call} for call in ("00:01:00", "00:15:00", "1 days 01:00:00")]
    assert model.predict(rows).labels == ["False", "True", "True"]


def test_on_random_labels_no_trial_changes_a_reading(exhaustive):
    for seed in range(40 if exhaustive else 3):
        rng = np.random.default_rng(seed)
        codes = {f"n{i}": rng.integers(5 + 3 * i, size=200) for i in range(20)}
        born = np.datetime64("1970-01-01") + rng.integers(9000, size=200)
        place = words(rng, 90)[rng.integers(90, size=200)]
        y = rng.integers(2, size=200)
        data = prepared(table(y, **codes, born=born, place=place, name=words(rng, 200)))
        expected = dict.fromkeys(codes, "number") | {"place": "category", "born": "date"}
        assert roles(data) == expected
        assert not data.samples.features[-1].date_format.trend


def test_a_wide_table_gets_no_more_than_the_limit_of_trials():
    rng = np.random.default_rng(0)
    which = rng.integers(30, size=300)
    copies = {f"n{i}": rng.permutation(30)[which] for i in range(trials.MAX_COUNTED_TRIALS + 20)}
    data = prepared(table(noisy(rng, which % 2 == 0), **copies), keep=list(copies))
    assert set(list(roles(data).values())[-20:]) == {"number"}


def test_a_retraining_keeps_the_reading_that_callers_know():
    rng = np.random.default_rng(0)
    unit = rng.integers(40, size=N)
    telling = table(noisy(rng, (rng.random(40) < 0.5)[unit]), unit=unit)
    idle = table(rng.random(N) < 0.5, unit=unit)
    for first, second, role in (telling, idle, "category"), (idle, telling, "number"):
        data = prepared(second, train_model(first, algorithm="softmax").card.as_previous())
        assert (roles(data), said(data, "role_kept")) == ({"unit": role}, "")


def test_a_retraining_neither_adds_nor_drops_a_short_text():
    rng = np.random.default_rng(0)
    y = rng.random(200) < 0.5
    idle = words(rng, 200)
    telling, idle = table(y, who=np.char.add(idle, np.where(y, "SSON", "OVA"))), table(y, who=idle)
    for first, second, expected in (telling, idle, {"who": "text"}), (idle, telling, {}):
        data = prepared(second, train_model(first, algorithm="softmax").card.as_previous())
        assert (roles(data), said(data, "role_kept")) == (expected, "")


def test_settled_data_is_saved_whole():
    rng = np.random.default_rng(0)
    who = rng.integers(30, size=N)
    data = prepared(table(noisy(rng, who % 2 == 0), user_id=who))
    data.save(file := io.BytesIO())
    file.seek(0)
    copy = TrainingData.load(file)
    assert [key.column for key in copy.suspects] == ["user_id"]
    assert (list(copy.keys), copy.samples.features) == (list(data.keys), data.samples.features)


def test_of_tabarenas_tables_none_loses_a_column_or_has_a_quantity_taken_for_a_code(shared_data):
    files = sorted(shared_data.glob("tabarena/*.train.*"))
    assert len(files) == 8
    for file in files:
        data = prepared(file, target="last")
        assert not data.ignored
        assert not any(key.is_sure for key in data.suspects)
        changed = [f.name for f in data.samples.features if "held-out" in (f.reason or "")]
        assert len(changed) == 7 if "Amazon" in file.name else set(changed) <= {"Course"}

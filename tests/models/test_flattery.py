"""Leaks are left out, and the reported score is the one that new rows will get."""

import numpy as np
import pytest

from separatrix import train_model
from separatrix.models.artifact.threshold import with_threshold
from separatrix.models.recipe import CutOptions
from tests.models.tables import warnings_of
from tests.models.test_roles import prepared, said
from tests.samples import columns, noisy_rows

N = 400
RNG = np.random.default_rng(0)
X = RNG.normal(size=N).round(2)
BAD = X + RNG.normal(size=N) > 0.8
AMOUNTS = RNG.uniform(1, 900, N).round(2)
SOMETIMES = BAD & (RNG.random(N) < 0.6)
DAYS = (np.datetime64("2024-01-01") + RNG.integers(300, size=N)).astype(str)
THIRD = np.arange(N) % 3
LEAKS = {
    "word": (np.where(BAD, "lost", "paid"), "restates"),
    "word with slips": (np.where(BAD ^ (np.arange(N) < 2), "lost", "paid"), "restates"),
    "status": (
        np.take(["paid", "open", "new", "lost", "late", "sued"], 3 * BAD + THIRD),
        "restates",
    ),
    "number": (3 + 4 * BAD, "restates"),
    "amount": (AMOUNTS * SOMETIMES, "is non-zero only for the class 'True'"),
    "filled amount": (np.where(SOMETIMES, AMOUNTS, ""), "is filled only"),
    "reason": (np.where(SOMETIMES, RNG.choice(["moved", "price"], N), ""), "is filled only"),
    "date": (np.where(SOMETIMES, DAYS, ""), "is filled only"),
}
HONEST = {
    "separating measurement": AMOUNTS + 1000 * BAD,
    "separating grade": 3 * BAD + THIRD + 0.5,
    "status with an open case": np.where(THIRD, np.where(BAD, "lost", "paid"), "open"),
    "amount with exceptions": AMOUNTS * (SOMETIMES | (RNG.random(N) < 0.03)),
    "amount of a few rows": AMOUNTS * (BAD & (np.arange(N) < 20)),
}


def trained(file, **options):
    return train_model(file, algorithm="softmax", **options)


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_left_out_with_its_reason_unless_it_is_kept(kind):
    values, reason = LEAKS[kind]
    file = columns(x=X, later=values, y=BAD)
    data = prepared(file)
    ((name, role),) = [(column.name, column.role) for column in data.ignored]
    assert (name, role, reason in data.ignored[0].reason) == ("later", "leak", True)
    assert "set keep=later" in said(data, "possible_leak")
    assert not prepared(file, keep="later").ignored


@pytest.mark.parametrize("kind", HONEST)
def test_a_column_that_only_predicts_well_stays(kind):
    assert not prepared(columns(x=X, good=HONEST[kind], y=BAD)).ignored


def test_a_small_table_or_one_with_nothing_else_keeps_its_leak_and_is_warned():
    word = LEAKS["word"][0]
    for file in columns(x=X[:60], later=word[:60], y=BAD[:60]), columns(later=word, y=BAD):
        card = trained(file).card
        assert (card.ignored, "ignore=later" in warnings_of(card)["possible_leak"]) == ([], True)


def test_a_leak_stays_out_of_later_versions_however_small_their_table():
    word = LEAKS["word"][0]
    previous = trained(columns(x=X, later=word, y=BAD)).card.as_previous()
    file = columns(x=X[:60], later=word[:60], y=BAD[:60])
    assert [column.role for column in prepared(file, previous).ignored] == ["leak"]
    assert not prepared(file, previous, keep="later").ignored


def subjects(name_of):
    """Thirty people, each with their own measurements and a label that says nothing of others."""
    rng = np.random.default_rng(1)
    who = rng.permutation(360) % 30
    shape = {
        f"f{i}": (rng.normal(size=30)[who] + rng.normal(size=360) / 5).round(2) for i in range(12)
    }
    y = (rng.permutation(30) % 2 == 0)[who] ^ (rng.random(360) < 0.05)
    return columns(**shape, wearer=[name_of(n) for n in who], y=y)


@pytest.mark.parametrize(
    ("name_of", "options"),
    [("P{}".format, {}), (int, {}), ("P{}".format, {"ignore": "wearer"})],
    ids=["words", "numbers", "ignored"],
)
def test_an_entity_is_found_by_its_values_and_sets_the_headline(name_of, options):
    card = trained(subjects(name_of), **options).card
    assert (card.held_out_by, card.metrics.accuracy < 0.65) == ({"group": "wearer"}, True)
    assert card.metrics.method == "5-fold cross-validation by group"
    assert "set group=wearer" in warnings_of(card)["needs_group"]


def test_keep_says_that_the_entities_will_recur():
    card = trained(subjects("P{}".format), keep="wearer").card
    assert (card.held_out_by, card.metrics.accuracy > 0.9) == ({}, True)
    assert "needs_group" in warnings_of(card)


def test_a_later_threshold_is_chosen_and_scored_on_the_same_rows_as_the_headline():
    model = trained(subjects("P{}".format))
    card = with_threshold(model, CutOptions(min_recall=0.8), {}).card
    assert card.metrics.roc_auc == pytest.approx(model.card.metrics.roc_auc)


def test_a_date_that_each_customer_has_once_is_not_the_time_of_a_row():
    who = np.arange(N) % 40
    file = columns(x=X, who=[f"C{n}" for n in who], joined=DAYS[who], sold=DAYS, y=BAD)
    assert [key.column for key in prepared(file).suspects] == ["who", "sold"]
    assert [key.column for key in prepared(file, group="who").suspects] == ["sold"]


def test_a_category_that_predicts_well_is_no_entity():
    which = RNG.integers(40, size=N)
    y = (which % 2 == 0) ^ (RNG.random(N) < 0.05)
    card = trained(columns(x=X, town=[f"T{n}" for n in which], y=y)).card
    assert (card.metrics.accuracy > 0.9, "needs_group" in warnings_of(card)) == (True, False)


@pytest.mark.parametrize("n_classes", [2, 3, 4, 7])
def test_two_groups_of_a_class_are_never_held_out_together(n_classes):
    site = np.arange(40 * n_classes) // 20
    x = (6 * (site // 2) + np.random.default_rng(0).normal(size=len(site)) / 2).round(2)
    file = columns(site=[f"S{n}" for n in site], x=x, y=[f"c{n // 2}" for n in site])
    assert trained(file, group="site", params={"C": 100}).card.metrics.accuracy > 0.95


@pytest.mark.parametrize("times", [(3, 3), (1, 6)], ids=["a careless join", "oversampling"])
def test_copies_of_a_row_do_not_raise_the_score(times):
    table = noisy_rows(200)
    copied = {name: np.repeat(each, np.where(table["y"], *times)) for name, each in table.items()}
    params = {"C": 100}
    card = train_model(columns(**copied), algorithm="svm", params=params).card
    # The noise allows no model a ROC AUC over 0.75.
    assert (list(card.held_out_by), card.metrics.roc_auc < 0.75) == (["copies"], True)
    (warning,) = (each for each in card.warnings if each.code == "repeated_rows")
    assert float(warning.message.split("ROC AUC is ")[1][:5]) > card.metrics.roc_auc + 0.1


def test_separate_cases_that_are_alike_are_no_copies():
    a, b, c = np.random.default_rng(0).integers(4, size=(3, 600))
    looked_up = np.random.default_rng(1).random((4, 4, 4))[a, b, c] > 0.5
    file = columns(a=a + 0.5, b=b + 0.5, c=c + 0.5, y=looked_up)
    card = train_model(file, algorithm="svm", params={"C": 1000, "gamma": 2}).card
    assert (card.held_out_by, card.metrics.accuracy > 0.95) == ({}, True)

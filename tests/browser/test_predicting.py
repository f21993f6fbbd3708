"""The Try it page: one row, its reasons, and a whole file."""

import itertools
import json
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.datasets import load_iris

from tests.browser.steps import (
    DESKTOP,
    PHONE,
    card,
    choose,
    control,
    enter,
    refusals,
)
from tests.harness import SETOSA, ok
from tests.samples import columns, from_csv, messages, to_csv

FEATURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


def curl_body(page):
    return json.loads(shlex.split(page.locator("pre").inner_text())[-1])


def test_a_decimal_comma_counts_and_a_doubtful_one_is_refused(page, server, visit):
    visit("models/softmax/try")
    enter(
        page,
        {"sepal_length": "5.1", "sepal_width": "3.5", "petal_length": "1,4", "petal_width": ""},
    )
    page.keyboard.type("0,4")
    expect(page.locator("pre")).to_contain_text('"petal_length":1.4,"petal_width":0.4')
    (explanation,) = ok(server.post("/predict", json=curl_body(page)))["explanations"]
    assert explanation["class"] == "setosa"
    expect(card(page, "Reasons").locator("li")).to_have_text(
        [f"{c['feature']} = {c['value']}{c['effect']:+.2f}" for c in explanation["contributions"]]
    )

    for typed, words in [("1,234", "Write 1.234 or 1234"), ("1.2.3", "must be a number")]:
        enter(page, {"petal_width": typed})
        expect(card(page, "Prediction").get_by_role("alert")).to_contain_text(words)
        expect(page.locator("[aria-invalid]")).to_have_accessible_name("petal_width")
        expect(page.locator("output")).to_have_text("No prediction")


def test_on_a_phone_a_wild_values_warning_stands_with_its_answer(page, visit):
    page.set_viewport_size(PHONE)
    visit("models/softmax/try")
    enter(page, {"petal_length": "500"})
    bar = page.locator(".answer-bar")
    expect(bar).to_have_text("Predictvirginica (100.0%)An unusual value")
    expect(bar.get_by_text("An unusual value")).to_be_in_viewport(ratio=1)
    enter(page, {"petal_length": "5"})
    expect(bar).not_to_contain_text("unusual")


@pytest.mark.exhaustive
def test_the_row_outlasts_a_change_of_version_and_curl_reaches_that_version(
    page, server, visit, copy_of
):
    name = copy_of("softmax", "svm")
    visit(f"models/{name}/try")
    enter(page, {"petal_width": "2.25"})
    expect(page.locator("pre")).to_contain_text("2.25")
    ok(server.post(f"/models/{name}/rollback"))
    assert ok(server.post("/predict", json=curl_body(page)))["version"] == 2

    page.get_by_label("main reasons").check()
    enter(page, {"Version": "1"})
    expect(page.locator("pre")).to_contain_text('"version":1')
    expect(page.get_by_label("main reasons")).to_be_checked()
    assert curl_body(page)["features"]["petal_width"] == 2.25


@pytest.mark.exhaustive
def test_a_wide_models_answer_is_in_sight_and_names_its_words(page, server, visit):
    texts, topics = messages(90)
    numbers = {f"x{n}": row for n, row in enumerate(np.random.default_rng(0).random((40, 90)))}
    server.train_on(
        columns(**numbers, note=texts, label=topics), "browser-wide.csv", algorithm="softmax"
    )
    visit("models/browser-wide/try")
    enter(page, {"note": "a refund or a chargeback please"})
    expect(card(page, "Reasons")).to_contain_text("“chargeback”")
    for size, feature in itertools.product([DESKTOP, PHONE], ["x0", "x20", "note"]):
        page.set_viewport_size(size)
        control(page, feature).evaluate("field => field.scrollIntoView({block: 'center'})")
        expect(page.locator("output")).to_contain_text("refund (")
        expect(page.locator("output")).to_be_in_viewport(ratio=1)


def test_a_file_comes_back_whole_and_its_rows_are_counted(page, visit):
    def table(*rows):
        return to_csv([dict(zip(["note", *FEATURES], row, strict=True)) for row in rows])

    good, odd, bad = ["a", *SETOSA], ["b", 500, 3, 5, 2], ["c", 5, "wide", 1, 1]
    visit("models/softmax/try")
    outcome = card(page, "A whole file")
    page.get_by_label("main reasons").check()
    with page.expect_download() as download:
        choose(page, "Drop rows to predict", table(good, odd, bad), "mixed.csv")
    rows = from_csv(download.value.path().read_text("utf-8-sig"))
    assert list(rows[0])[:6] == ["note", *FEATURES, "prediction"]
    assert [(row["note"], bool(row["reason_1"])) for row in rows] == [
        ("a", True),
        ("b", True),
        ("c", False),
    ]
    expect(outcome.locator(".warn")).to_contain_text(
        "2 of 3 rows scored, 1 failed, 1 with a warning"
    )

    choose(page, "Drop rows to predict", table(bad, bad), "bad.csv")
    expect(outcome.locator(".bad").first).to_contain_text("0 of 2 rows scored, 2 failed")
    expect(outcome.get_by_role("alert")).to_contain_text("sepal_width")
    choose(page, "Drop rows to predict", table(good), "good.csv")
    expect(outcome.locator(".good")).to_contain_text("1 of 1 row scored, 0 failed")
    assert refusals(page) == [422, 422]


def test_a_bad_batch_behind_many_good_rows_is_not_shown_as_steady(server, page, visit, copy_of):
    name = copy_of("softmax")
    good = np.random.default_rng(0).choice(load_iris().data, 9000)
    for rows in good, good[:150] * [10, 1, 1, 1]:
        ok(server.post("/predict", json={"model": name, "instances": rows.tolist()}))
    visit(f"models/{name}/drift")
    expect(page.get_by_text("DriftIn the latest batch, of 150 rows")).to_be_visible()
    expect(card(page, "sepal_length")).to_contain_text("Drifted")
    expect(card(page, "sepal_length")).to_contain_text("The latest batch alone")
    expect(card(page, "sepal_width")).to_contain_text("Steady")

"""Weights, constraints and segments, reasons for one class, and a version as files."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    button,
    card,
    choose,
    control,
    enter,
    follow,
    percent,
    refusals,
    submit,
)
from tests.harness import ok
from tests.samples import customers, from_csv, to_csv, without


def tick(page, label, column):
    boxes = control(page, label)
    boxes.evaluate("boxes => boxes.closest('details').setAttribute('open', '')")
    control(boxes, column).click()


def downloaded(page, label):
    with page.expect_download() as download:
        button(page, label).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


@pytest.mark.exhaustive
def test_weights_constraints_and_segments_from_the_form_to_the_report(page, server, visit):
    def table(seed):
        records = without(customers(seed=seed), "joined", "comment")
        return to_csv([row | {"visits": 1 + n % 3} for n, row in enumerate(records)])

    visit("train")
    choose(page, "Drop a table here", table(0), "audited.csv")
    enter(page, {"Target column": "churn", "Algorithm": "softmax", "Search for settings": "false"})
    enter(page, {"Row weights": "visits"})
    tick(page, "May only raise the probability", "spend")
    tick(page, "Break the score down by", "plan")
    submit(page, "Train", 1)

    version = ok(server.get("/models/audited/versions/1"))
    asked = {"weight": "visits", "increasing": ["spend"], "decreasing": [], "segments": ["plan"]}
    assert {name: version["origin"][name] for name in asked} == asked
    expect(card(page, "Score")).to_contain_text("weighted by visits")
    expect(card(page, "Constraints")).to_contain_text("never lowers itspend")
    for value in version["metrics"]["segments"][0]["values"]:
        row = card(page, "By plan").get_by_role("row", name=value["value"])
        expect(row).to_contain_text(percent(value["positive_rate"]))
        expect(row.locator(".caution")).to_have_count(len(value["differs"]))

    follow(page, "Evaluate")
    tick(page, "Break the score down by", "plan")
    tick(page, "Break the score down by", "region")
    choose(page, "Drop a labelled table", table(1), "later.csv")
    expect(card(page, "By region").locator("tbody tr")).to_have_count(3)
    expect(card(page, "By plan")).to_have_count(0)

    follow(page, "Retrain")
    expect(card(page, "Retrain version 1")).to_be_visible()
    expect(control(control(page, "May only raise the probability"), "spend")).to_be_checked()
    tick(page, "May only raise the probability", "spend")
    submit(page, "Retrain", 2)
    origin = ok(server.get("/models/audited/versions/2"))["origin"]
    assert {name: origin[name] for name in asked} == asked | {"increasing": []}


def test_reasons_can_be_for_one_class_and_of_one_sign(page, visit, churn):
    visit(f"models/{churn['name']}/try")
    row, whole = card(page, "One row"), card(page, "A whole file")
    enter(row, {"spend": "11", "plan": "yearly", "Reasons for": "yes"})
    expect(card(page, "Reasons")).to_contain_text("speak for “yes”")
    expect(card(page, "Reasons").locator("li").first).to_contain_text("spend = 11-")
    enter(row, {"Which reasons": "positive"})
    expect(card(page, "Reasons")).not_to_contain_text("spend")

    whole.get_by_label("main reasons").check()
    enter(whole, {"Reasons for": "yes", "Which reasons": "positive"})
    low, high = ({"spend": spend, "age": 40, "plan": "yearly"} for spend in (11, 99))
    with page.expect_download() as download:
        choose(page, "Drop rows to predict", to_csv([low, high]), "two.csv")
    rows = from_csv(download.value.path().read_text("utf-8-sig"))
    assert ["spend" in row["reason_1"] for row in rows] == [False, True]


@pytest.mark.exhaustive
def test_a_version_is_downloaded_in_each_format_or_refused_with_a_remedy(page, server, visit):
    visit("models/softmax")
    name, content = downloaded(page, "Report (HTML)")
    assert (name, content[:15].lower()) == ("softmax-v1.html", b"<!doctype html>")
    path = "/models/softmax/versions/1"
    assert downloaded(page, "ONNX") == ("softmax-v1.onnx", server.get(f"{path}/onnx").content)
    enter(page, {"Database": "sqlite", "Table with the rows": "my flowers"})
    wanted = server.get(f"{path}/sql", params={"dialect": "sqlite", "table": "my flowers"})
    assert downloaded(page, "Download SQL") == ("softmax-v1.sql", wanted.content)

    visit("models/svm")
    expect(page.get_by_role("heading", level=1)).to_have_text("svm")
    enter(page, {"Database": "duckdb"})
    button(page, "Download SQL").click()
    page.get_by_role("alert").get_by_role("link", name="Softmax regression").click()
    expect(control(page, "Algorithm")).to_have_value("softmax")
    assert refusals(page) == [422]

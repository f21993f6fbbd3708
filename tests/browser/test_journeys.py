"""Whole visits to the console, and what every page shares."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    PHONE,
    button,
    card,
    choose,
    confirm,
    enter,
    follow,
    percent,
    refusals,
    submit,
    toast,
    unfold_training,
)
from tests.harness import ADMIN_KEY, PREDICT_KEY, ok
from tests.samples import customers, from_csv, to_csv

MARKUP = "<img src=x onerror=alert(1)>"
# More than the search needs, so that the clock does not decide what it finds.
FULL_SEARCH = {"Seconds to search": "600"}


@pytest.fixture(params=["generated", "penguins"])
def table(request):
    """A file, its target, and for each of two classes the inputs that should get it."""
    if request.param == "generated":
        rows = {"yes": {"spend": "99"}, "no": {"spend": "11"}}
        return to_csv(customers()), "churn", rows
    content = (request.getfixturevalue("shared_data") / "tables/penguins.csv").read_bytes()
    rows = {
        "Adelie": {"bill_length_mm": "36", "bill_depth_mm": "19"},
        "Gentoo": {"bill_length_mm": "50", "bill_depth_mm": "14", "flipper_length_mm": "222"},
    }
    return content, "species", rows


@pytest.mark.exhaustive
def test_from_a_file_to_a_rollback_behind_a_prefix(server, behind_prefix, page, table):
    content, target, rows = table
    name, base = f"console-{target}", behind_prefix(server)
    page.goto(f"{base}/")
    follow(page, "Train a model")
    choose(page, "Drop a table here", content, f"{name}.csv")
    enter(page, {"Target column": target, "Algorithm": "svm"} | FULL_SEARCH)
    submit(page, "Train", 1)
    expect(toast(page)).to_have_text(f"Version 1 of {name} is trained. Version 1 is live.")

    version = ok(server.get(f"/models/{name}/versions/1"))
    metrics = version["metrics"]
    expect(card(page, "Score")).to_contain_text(f"{percent(metrics['accuracy'])} right")
    expect(card(page, "Score").locator("li").last).to_contain_text(
        percent(metrics["baseline_accuracy"])
    )
    expect(card(page, "Confusion matrix").locator("tbody td")).to_have_text(
        [str(count) for row in metrics["confusion_matrix"] for count in row]
    )
    assert version["origin"]["metric"] is None
    unfold_training(page)
    expect(card(page, "Tuning").locator(".hit")).to_have_count(len(version["leaderboard"]))
    assert sorted(card(page, "Tuning").locator(".hit").all_inner_texts()) == sorted(
        f"{entry['log_loss']:.3f}" for entry in version["leaderboard"]
    )
    vectors = ok(server.get(f"/models/{name}/versions/1/parameters"))["scaled"]["support"]
    expect(card(page, "Decision regions").locator("circle")).to_have_count(len(vectors))

    follow(page, "Try it")
    for label, values in rows.items():
        for feature, value in values.items():
            card(page, "One row").get_by_label(feature).fill(value)
        expect(card(page, "Prediction").locator(".figure")).to_have_text(label)
    assert shlex.split(page.locator("pre").inner_text())[1] == f"{base}/predict_proba"
    assert ok(server.get(f"/models/{name}/drift"))["rows"] == 0
    with page.expect_download() as download:
        choose(page, "Drop rows to predict", content, "new.csv")
    assert download.value.suggested_filename == "new-predictions.csv"
    assert len(from_csv(download.value.path().read_text("utf-8-sig"))) == version["rows"]
    follow(page, "Drift")
    expect(page.get_by_text("No drift")).to_be_visible()

    follow(page, "Retrain")
    expect(page.get_by_label("Target column")).to_have_value(target)
    expect(page.get_by_label("Judge by")).to_have_value("")
    enter(page, {"Algorithm": "softmax", "Search for settings": "false", "Put in service": "true"})
    submit(page, "Retrain", 2)
    unfold_training(page)
    expect(card(page, "Training loss").locator("polyline")).to_be_visible()
    follow(page, "Versions")
    button(page, "Roll back to version 1").click()
    confirm(page, "Roll back")
    expect(card(page, "In service")).to_contain_text("Version 1 is live")
    assert ok(server.get(f"/models/{name}"))["live_version"] == 1


def test_markup_stays_text_on_every_page_of_a_phone(page, server, visit):
    awkward = 'it\'s "$(x)"'
    records = [
        {
            MARKUP: row["spend"],
            "__proto__": awkward if row["plan"] == "monthly" else MARKUP,
            "label": MARKUP if row["churn"] == "yes" else "no",
        }
        for row in customers()
    ]

    def shows_it(part):
        expect(part).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    page.set_viewport_size(PHONE)
    visit("train")
    choose(page, "Drop a table here", to_csv(records), "markup.csv")
    shows_it(card(page, "Columns"))
    enter(page, {"Target column": "label", "Algorithm": "softmax", "Search for settings": "false"})
    submit(page, "Train", 1)
    for title in (
        "Confusion matrix",
        "Each class",
        "Feature importance",
        "Effect of a feature",
        "Threshold",
    ):
        shows_it(card(page, title))
    shows_it(card(page, "Decision regions").locator(".legend"))

    follow(page, "Try it")
    page.get_by_label("__proto__", exact=True).select_option(awkward)
    page.get_by_label(MARKUP, exact=True).fill("1000")
    expect(card(page, "Prediction")).to_contain_text("An unusual value")
    shows_it(card(page, "Prediction").locator(".figure"))
    shows_it(card(page, "Reasons"))
    body = json.loads(shlex.split(page.locator("pre").inner_text())[-1])
    assert body["features"] == {MARKUP: 1000, "__proto__": awkward}

    follow(page, "Evaluate")
    choose(page, "Drop a labelled table", to_csv(records), f"{MARKUP}.csv")
    shows_it(card(page, "Score"))
    shows_it(card(page, "The score over time"))

    ok(server.post("/predict", json={"model": "markup", "instances": [[99, MARKUP]] * 200}))
    follow(page, "Drift")
    shows_it(card(page, MARKUP))
    expect(card(page, MARKUP)).to_contain_text("Drifted")
    follow(page, "Retrain")
    shows_it(card(page, "Columns"))


def test_a_wrong_key_is_told_from_none_and_stays_out_of_sight(keyed, page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{keyed.url}/ui/#/models/svm/try")
    dialog = page.get_by_role("dialog")
    for prompt, key in [
        ("No key was given.*SEPARATRIX_ADMIN_KEY", "wrong"),
        ("That key is wrong.*SEPARATRIX_ADMIN_KEY", PREDICT_KEY),
        ("only predicts", ADMIN_KEY),
    ]:
        expect(dialog).to_contain_text(re.compile(prompt))
        page.keyboard.type(f"{key}\n")
    expect(card(page, "Prediction")).to_contain_text("versicolor")
    page.reload()
    expect(page.locator("pre")).to_contain_text("X-API-Key: $KEY")
    assert "secret" not in " ".join([page.content(), *urls])
    assert page.evaluate("localStorage.length") == 0

    button(page, "Forget key").click()
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("No key was given")
    assert refusals(page) == [401, 401, 403, 401]


@pytest.mark.exhaustive
def test_the_page_says_that_the_service_is_gone_until_it_is_back(page, visit):
    page.clock.install()
    visit("models/svm/try")
    expect(card(page, "Prediction")).to_contain_text("versicolor")
    notice = page.get_by_text("The service is not answering")

    page.route("**/*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.clock.fast_forward(5000)
    expect(notice).to_be_visible()
    button(page, "Predict").click()
    expect(card(page, "Prediction")).to_contain_text("did not answer")
    page.unroute("**/*")
    page.clock.fast_forward(5000)
    expect(notice).to_be_hidden()
    expect(card(page, "Prediction")).to_contain_text("The service is back")

    page.route("**/*", lambda route: route.abort())
    follow(page, "Versions")
    expect(page.get_by_role("heading", level=1)).to_have_text("This page could not be shown")
    expect(notice).to_be_visible()
    page.unroute("**/*")
    page.clock.fast_forward(5000)
    expect(card(page, "In service")).to_be_visible()
    page.faults[:] = [each for each in page.faults if "Failed to load resource" not in str(each)]


def test_what_is_not_there_is_named(page, visit):
    visit("models/absent")
    expect(page.get_by_role("alert")).to_contain_text("absent")
    visit("train?dataset=absent")
    expect(page.get_by_text("Drop it again")).to_be_visible()
    assert refusals(page) == [404, 404]

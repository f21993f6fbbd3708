"""The cut's slider, the log, and labelling rows with one key."""

import re

import pytest
from playwright.sync_api import expect

from separatrix.schemas.feedback import Log, Performance, PeriodScore
from tests.browser.steps import button, card, confirm, control, follow, refusals, submit, toast
from tests.harness import eventually, ok
from tests.samples import customers, to_csv, without


def status(page):
    return card(page, "Its class").get_by_role("status")


def at_row(page, number):
    expect(card(page, "The row")).to_contain_text(f"Row {number} of")


@pytest.mark.exhaustive
def test_the_slider_puts_a_cut_in_service(page, visit, server, churn, copy_of):
    name = copy_of(churn["name"])
    visit(f"models/{name}")
    slider = control(page, "Answer fewer rows, or more")
    slider.press("End")
    slider.press("ArrowLeft")
    shown = [
        float(n) / 100 for n in re.findall(r"([\d.]+)%", slider.get_attribute("aria-valuetext"))
    ]
    button(page, "Use this cut").click()
    confirm(page, "Make the version")
    expect(card(page, "When it is sure")).to_contain_text("is confident from")
    made = ok(server.get(f"/models/{name}/versions/2"))
    assert made["live"]
    assert abs(made["confidence"]["coverage"] - shown[0]) < 0.0006
    assert abs(made["confidence"]["target"] - shown[1]) < 1e-9


@pytest.mark.exhaustive
def test_from_turning_the_log_on_to_retraining_on_labels(page, visit, server):
    name, table = "browser-loop", to_csv(without(customers(), "joined", "comment"))
    server.train_on(table, f"{name}.csv", target="churn", algorithm="softmax")
    visit(f"models/{name}/feedback")
    button(page, "Turn the log on").click()
    expect(card(page, "The log")).to_be_visible()
    ok(server.upload("/predict", to_csv(without(customers(4, seed=1), "churn")), model=name))
    eventually(lambda: ok(server.get(f"/models/{name}/log"))["predictions"] == 4)
    button(page, "Refresh").click()
    expect(card(page, "Performance")).to_contain_text("Too early to tell")

    def labels():
        logged = ok(server.get(f"/models/{name}/predictions"))["predictions"]
        return {row["prediction_id"]: row["label"] for row in logged}

    with page.expect_response("**/review?*") as offered:
        follow(page, "Label rows")
    rows = offered.value.json()["rows"]
    at_row(page, 1)
    expect(card(page, "Reasons")).to_be_visible()

    # The first label is held on its way, while more keys are pressed.
    held, is_open = [], False
    page.route("**/outcomes", lambda route: route.continue_() if is_open else held.append(route))
    for key, then_at in ("1", 2), ("1", 3), ("u", 2), ("2", 3), ("s", 4):
        page.keyboard.press(key)
        at_row(page, then_at)
    eventually(lambda: page.evaluate("true") and held)
    expect(status(page)).to_contain_text("Saving…")
    is_open = True
    held[0].continue_()
    expect(status(page)).to_contain_text("2 of 4 labelled. All saved.")
    page.keyboard.press("9")
    expect(status(page)).to_contain_text("There is no choice 9.")
    page.keyboard.press("o")
    page.keyboard.type("paused 1\n")
    expect(status(page)).to_contain_text("a new class. 3 of 4 labelled. All saved.")
    wanted = [rows[0]["top"][0]["class"], rows[1]["top"][1]["class"], None, "paused 1"]
    assert labels() == {row["prediction_id"]: c for row, c in zip(rows, wanted, strict=True)}
    page.keyboard.press("u")
    expect(status(page)).to_contain_text("Undid row 4. 2 of 4 labelled. All saved.")
    assert labels()[rows[3]["prediction_id"]] is None

    follow(page, "Feedback")
    expect(card(page, "The log")).to_be_visible()
    follow(page, "Retrain on outcomes")
    expect(control(page, "Also learn from the labelled rows of the log")).to_be_checked()
    submit(page, "Retrain", 2)
    assert ok(server.get(f"/models/{name}/versions/2"))["rows"] == 242

    follow(page, "Feedback")
    page.get_by_text("Settings of the log").click()
    control(page, "Share of rows to log").fill("50%")
    with page.expect_response("**/performance?*"):
        button(page, "Save").click()
    expect(toast(page)).to_contain_text("settings are saved")
    expect(button(page, "Save")).to_be_hidden()
    assert ok(server.get(f"/models/{name}/log"))["sample"] == 0.5
    page.get_by_text("Settings of the log").click()
    button(page, "Turn the log off").click()
    confirm(page, "Turn off and erase")
    expect(card(page, "Learn from use")).to_be_visible()


def test_a_correction_that_is_not_saved_comes_round_again(page, visit, server, churn, copy_of):
    name = copy_of(churn["name"])
    path = f"/models/{name}/versions/1/suspects"
    first, second, *others = ok(server.get(path))["rows"]
    visit(f"models/{name}/suspects")
    expect(card(page, "The row")).to_contain_text(first["ids"]["customer_id"])
    is_full = True
    refusal = {"status": 507, "json": {"error": "the disk is full"}}
    page.route("**/corrections", lambda r: r.fulfill(**refusal) if is_full else r.continue_())
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("of row 1 was not saved: the disk is full")
    at_row(page, 2)
    is_full = False
    page.keyboard.press("2")
    for _ in others:
        page.keyboard.press("s")
    at_row(page, 1)
    page.keyboard.press("1")
    expect(status(page)).to_contain_text(f"2 of {len(others) + 2} labelled. All saved.")
    corrected = [row["corrected"] for row in ok(server.get(path))["rows"]]
    assert corrected == [first["suggested"], second["label"], *[None] * len(others)]
    assert refusals(page) == [507]


def test_a_decayed_model_shows_its_fall_by_period(page, visit):
    known = {"predictions": 900, "labelled": 450, "share_labelled": 0.5, "expected": 0.9}
    weeks = [
        ("2030-01-07", 0.9, [0.87, 0.93]),
        ("2030-01-14", 0.7, [0.65, 0.74]),
        ("2030-01-21", None, None),
    ]
    periods = [
        PeriodScore(
            start=start, score=score, interval=interval, estimate=0.88, status="ok", **known
        )
        for start, score, interval in weeks
    ]
    about = {"model": "svm", "version": 1, "period": "week", "score": 0.7, "expected": 0.9}
    report = Performance(
        status="decayed", message="it fell", estimate_note="", periods=periods, **about
    )
    log = Log(model="svm", enabled=True, predictions=2700, labelled=900)
    page.route("**/svm/log", lambda route: route.fulfill(body=log.model_dump_json()))
    page.route("**/svm/performance?*", lambda route: route.fulfill(body=report.model_dump_json()))
    visit("models/svm/feedback")
    shown = card(page, "Performance")
    expect(shown).to_contain_text("DecayedIt fell.")
    expect(shown.get_by_role("row", name="Jan 14, 2030")).to_contain_text("70.0%65.0% to 74.0%")
    expect(shown.locator(".plot .dot")).to_have_count(5)

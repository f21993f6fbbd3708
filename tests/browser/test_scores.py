"""Reports, evaluations and comparisons show what the API says."""

import itertools
import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    PHONE,
    button,
    card,
    choose,
    confirm,
    drop,
    enter,
    percent,
    unfold_training,
)
from tests.harness import ok
from tests.samples import columns, customers, to_csv

_IN_OKLAB = """(entries) => entries.map((entry) => {
  entry.style.color = "oklab(from var(--tint) l a b)";
  return getComputedStyle(entry).color.match(/-?[\\d.]+(e-\\d+)?/g).map(Number);
})"""


def test_a_report_has_the_interval_and_the_effects(page, server, visit, churn):
    visit(f"models/{churn['name']}")
    low, high = churn["metrics"]["intervals"]["accuracy"]
    expect(card(page, "Score")).to_contain_text(
        f"The 95% interval is {percent(low)} to {percent(high)}"
    )

    curves = ok(server.get(f"/models/{churn['name']}/versions/1/effects"))["curves"]
    spend, plan = (next(c for c in curves if c["feature"] == name) for name in ("spend", "plan"))
    effects = card(page, "Effect of a feature")
    enter(effects, {"Feature": "spend"})
    first, *_, last = spend["effects"][0]
    expect(effects.locator(".plot")).to_have_accessible_name(
        re.compile(f"from {re.escape(f'{first:+.2f}')} .* to {re.escape(f'{last:+.2f}')} ")
    )
    expect(effects.locator("polyline")).to_be_visible()
    enter(effects, {"Feature": "plan"})
    typical, other = plan["values"]
    expect(effects.locator("li")).to_have_text(
        [f"{typical}0.00", f"{other}{plan['effects'][0][1]:+.2f}"]
    )


def test_evaluations_add_up_to_the_score_over_time(page, server, visit, churn, copy_of):
    name = copy_of(churn["name"])
    visit(f"models/{name}/evaluate")
    history = card(page, "The score over time")
    for number, month in enumerate(["may", "june"], 1):
        choose(page, "Drop a labelled table", to_csv(customers(80, number)), f"{month}.csv")
        expect(card(page, "Score")).to_contain_text(f"right on {month}.csv")
    evaluations = ok(server.get(f"/models/{name}/evaluations"))["evaluations"]
    scores = [percent(each["metrics"]["accuracy"]) for each in evaluations]
    expect(card(page, "Score").locator(".figure")).to_have_text(scores[0])
    expect(history.locator("tbody td:nth-child(2)")).to_contain_text(scores)
    expect(history.locator("circle")).to_have_text(scores[::-1])

    for filename, records in ("own.csv", customers()), ("renamed.csv", customers(80, 1)[::-1]):
        choose(page, "Drop a labelled table", to_csv(records), filename)
        expect(history).to_contain_text(filename)
    doubts = ["The same rows as an earlier table", "Has training rows, so the score is too high"]
    expect(history.locator(".caution")).to_have_text(doubts)
    expect(history.locator(".doubted")).to_have_count(2)
    assert len(history.locator("polyline").get_attribute("points").split()) == 2

    button(page, "Remove evaluation 1").click()
    confirm(page, "Remove")
    expect(history.locator(".caution")).to_have_text(doubts[1:])
    kept = ok(server.get(f"/models/{name}/evaluations"))["evaluations"]
    assert [each["source"] for each in kept] == ["renamed.csv", "own.csv", "june.csv"]


@pytest.mark.exhaustive
def test_an_evaluation_is_in_sight_with_one_box_for_its_gaps(page, visit, churn, copy_of):
    page.set_viewport_size(PHONE)
    visit(f"models/{copy_of(churn['name'], churn['name'])}/evaluate")
    page.get_by_label("Leave out the rows").check()
    enter(page, {"Version": "1"})
    expect(card(page, "Evaluate version 1").get_by_label("Leave out the rows")).to_be_checked()
    records = customers(80, 1)
    records[0] |= {"age": "", "spend": ""}
    drop(page.locator("body"), gaps=to_csv(records))
    expect(card(page, "Score").locator(".figure")).to_be_in_viewport()
    expect(page.locator(".notice", has_text="Gaps were filled").locator("li")).to_have_count(2)


def test_a_comparison_names_the_better_version_in_either_order(page, server, visit, churn, copy_of):
    name, table = copy_of(churn["name"]), to_csv(customers(seed=3))
    ok(server.post(f"/models/{name}/versions/1/threshold", json={"threshold": 0, "promote": False}))
    scores = ok(server.upload(f"/models/{name}/compare", table))["scores"]
    visit(f"models/{name}/versions")
    comparison = card(page, "Compare two versions")
    choose(page, "Drop a labelled table", table, "later.csv")
    expect(comparison).to_contain_text("Version 2 is worse than version 1")
    enter(page, {"Judge": "1", "Against": "2"})
    expect(comparison).to_contain_text("Version 1 is better than version 2")
    expect(comparison.locator(".stat")).to_contain_text(
        [f"Version {n}{percent(scores[n])}" for n in "12"]
    )


@pytest.mark.exhaustive
def test_26_classes_have_names_colours_that_differ_and_a_cue_to_scroll(page, server, visit):
    letters = [chr(ord("A") + number) for number in range(26)]
    places = np.repeat([divmod(number, 6) for number in range(26)], 5, axis=0)
    x, y = (places + np.random.default_rng(0).normal(0, 0.05, places.shape)).T
    table = columns(across=x, up=y, label=np.repeat(letters, 5))
    server.train_on(table, "browser-letters.csv", algorithm="softmax", params='{"C": 100}')
    visit("models/browser-letters")
    regions = card(page, "Decision regions")
    expect(regions.locator(".region-name")).to_have_text(letters)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours = regions.locator(".legend li").evaluate_all(_IN_OKLAB)
        # About 0.02 is the least difference that can be seen.
        assert min(itertools.starmap(math.dist, itertools.combinations(colours, 2))) > 0.08

    matrix = page.get_by_role("group", name="Counts")
    cue = card(page, "Confusion matrix").get_by_text("more columns")
    expect(cue).to_have_count(0)
    page.set_viewport_size(PHONE)
    expect(cue).to_have_text(re.compile(r"^1\d more columns →"))
    expect(cue).to_be_visible()
    matrix.evaluate("box => (box.scrollLeft = box.scrollWidth)")
    expect(cue).to_have_text(re.compile(r"^← 1\d more columns"))


@pytest.mark.exhaustive
def test_the_main_words_of_many_classes_are_folded_away(page, server, visit):
    topics = np.repeat([f"topic{letter}" for letter in "abcdefghij"], 10)
    notes = [f"letter {number} is about {topic}" for number, topic in enumerate(topics)]
    table = columns(note=notes, label=topics)
    server.train_on(table, "browser-topics.csv", algorithm="softmax", text="note")
    visit("models/browser-topics")
    words = card(page, "Main words of note")
    expect(words.locator("dt:visible")).to_have_count(8)
    words.get_by_text("Show all 10 classes").click()
    expect(words.locator("dt:visible")).to_have_count(10)


def test_a_blend_is_named_and_alike_candidates_keep_their_cells(page, server):
    svm = {"algorithm": "svm", "params": {"kernel": "rbf", "C": 1, "gamma": 0.5}, "basis": "ramps"}
    softmax = {"algorithm": "softmax", "params": {"C": 1}, "basis": "rules"}
    alike = [svm | {"params": svm["params"] | {"kernel": "laplacian"}}, svm | {"basis": "none"}]
    alike.append(svm | {"params": svm["params"] | {"gamma": 0.50001}})
    blended = {
        "blend": [softmax | {"weight": 0.7}, svm | {"weight": 0.3}],
        "leaderboard": [
            entry | {"score": 0.5 + place / 10, "log_loss": 0.1 + place / 10, "rows": 99}
            for place, entry in enumerate([softmax, svm, *alike])
        ],
    }
    model = ok(server.get("/models/softmax"))
    model["versions"] = [version | blended for version in model["versions"]]
    page.route(re.compile(r"\d/models/softmax\?"), lambda route: route.fulfill(json=model))
    page.goto(f"{server.url}/ui/#/models/softmax")
    unfold_training(page)
    about, grid = card(page, "About this version"), card(page, "Tuning")
    expect(about).to_contain_text("70% of the blendSoftmax: C 1Curves, steps")
    expect(about).to_contain_text("30% of the blendSVM: kernel rbf, C 1, gamma 0.5Columns as ramps")
    expect(grid.locator(".hit")).to_have_count(5)
    expect(grid.locator(".winner")).to_have_text(["0.100", "0.200"])
    expect(grid.locator(".hit", has_text="0.100")).to_have_css("--share", "1")
    expect(grid.locator(".hit", has_text="0.500")).to_have_css("--share", "0")

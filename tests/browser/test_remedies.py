"""A warning's advice is a button that applies it."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    button,
    card,
    choose,
    control,
    enter,
    expect_values,
    follow,
    refusals,
    submit,
)
from tests.harness import codes, ok
from tests.samples import customers, to_csv, without

RECORDS = without(customers(), "joined", "comment")


def test_from_a_tiles_warning_to_a_version_without_it(page, server, visit):
    table = to_csv([row | {"churn": row["plan"] == "monthly"} for row in RECORDS])
    options = {"target": "churn", "algorithm": "softmax", "keep": "plan"}
    leaky = server.train_on(table, "0-leaky.csv", **options)["name"]  # It is listed first.
    visit("models")
    page.get_by_role("link", name=leaky).get_by_text("A column may give the answer away").click()
    # The regions start with the main feature, though it is a category.
    expect(card(page, "Decision regions").locator(".legend li")).to_have_count(2)
    expect(control(page, "Across")).to_have_value("plan")

    follow(page, "use plan as “Leave out”")
    expect(page.get_by_text("Filled in:")).to_be_visible()
    expect_values(page, {"Use plan as": "ignore"})
    enter(page, {"Put in service": "false"})
    submit(page, "Retrain", 2)
    version = ok(server.get(f"/models/{leaky}/versions/2"))
    assert (version["origin"]["ignore"], version["origin"]["keep"]) == (["plan"], [])
    assert "possible_leak" not in codes(version)

    visit(f"models/{leaky}/retrain?version=1")
    expect_values(page, {"Use plan as": "keep"})


def test_remedies_read_a_file_again_and_fill_in_the_form(page, visit):
    visit("train")
    choose(page, "Drop a table here", to_csv(RECORDS) + b"Total,,,,,,\n", "totalled.csv")
    expect(page.get_by_text("totalled · 240 rows")).to_be_visible()
    button(page, "set “Rows to skip at the end” to “0”").click()
    expect(page.get_by_text("241 rows ·")).to_be_visible()

    enter(page, {"Target column": "spend"})
    button(page, "Train").click()
    button(page, "tick “The target's numbers are classes”").click()
    expect(control(page, "The target's numbers are classes")).to_be_checked()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert refusals(page) == [422]


@pytest.mark.exhaustive
def test_a_reports_remedies_for_the_reading_and_the_name_lead_to_their_forms(page, server, visit):
    records = [{f"shop {name}": value for name, value in row.items()} for row in RECORDS]
    table, options = to_csv(records), {"target": "shop churn", "algorithm": "softmax"}
    server.train_on(table, "twin-one.csv", **options)
    server.train_on(table + b"Total,,,,,,\n", "twin-two.csv", **options)
    visit("models/twin-two")
    follow(page, "set “Model name” to “twin-one”")
    expect_values(page, {"Model name": "twin-one"})
    expect(page.get_by_text("A model named twin-one exists")).to_be_visible()

    page.go_back()
    follow(page, "set “Rows to skip at the end” to “0”")
    expect(page.get_by_text("Now drop the file again, then press Retrain.")).to_be_visible()
    choose(page, "Drop a newer table", table, "twin-two.csv")
    expect_values(page, {"Rows to skip at the end": "0"})


@pytest.mark.exhaustive
def test_a_table_that_replaced_a_larger_one_is_appended_to_it(page, server, visit):
    options = {"target": "churn", "algorithm": "softmax", "promote": "true"}
    few = without(customers(80, seed=1), "joined", "comment")
    for records in RECORDS, few:
        server.train_on(to_csv(records), "shrunk.csv", name="shrunk", **options)
    visit("models/shrunk")
    page.locator(".notice", has_text="Far fewer rows").get_by_role("link", name="retrain").click()
    expect(card(page, "Retrain version 1").get_by_label("Add these rows")).to_be_checked()
    submit(page, "Retrain", 3)
    assert ok(server.get("/models/shrunk/versions/3"))["rows"] == len(RECORDS) + len(few)


@pytest.mark.exhaustive
def test_a_failed_jobs_remedy_leads_back_to_its_form_as_it_was_left(page, visit):
    endless = '{"solver": "gd", "tol": 0, "max_iter": 1000000000, "learning_rate": 1e-6}'
    typed = {"Target column": "churn", "Algorithm": "softmax", "Search for settings": "false"}
    typed |= {"Parameters": endless, "Seconds before giving up": "0.1"}
    visit("train")
    choose(page, "Drop a table here", to_csv(RECORDS), "out-of-time.csv")
    enter(page, typed)
    button(page, "Train").click()
    follow(page, "set “Seconds before giving up”")
    expect_values(page, typed)
    button(page, "set “Seconds before giving up”").click()
    expect(control(page, "Seconds before giving up")).to_be_focused()


@pytest.mark.exhaustive
def test_a_constraint_that_fights_the_data_is_taken_off_alone(page, server, visit):
    options = {"target": "churn", "algorithm": "softmax", "positive": "yes"}
    server.train_on(to_csv(RECORDS), "contrary.csv", decreasing="age,spend", **options)
    visit("models/contrary")
    follow(page, "take spend off “May only lower the probability”")
    expect(page.get_by_text("Filled in:")).to_be_visible()
    submit(page, "Retrain", 2)
    assert ok(server.get("/models/contrary/versions/2"))["origin"]["decreasing"] == ["age"]

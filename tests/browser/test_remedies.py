"""A warning's advice is a button that applies it."""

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

"""What is in service changes only as the page says."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    PHONE,
    button,
    card,
    choose,
    confirm,
    control,
    percent,
    refusals,
    toast,
)
from tests.harness import ok


def in_service(server, name):
    model = ok(server.get(f"/models/{name}"))
    return model["live_version"], model["canary"]


def release(server, name, **body):
    ok(server.put(f"/models/{name}/live", json=body))


def test_double_clicks_roll_back_one_release(page, server, visit, copy_of):
    name = copy_of("softmax", "svm", "softmax")
    visit(f"models/{name}/versions")
    button(page, "Roll back to version 2").dblclick(delay=100)
    button(page, "Roll back").dblclick(delay=100)
    expect(button(page, "Roll back to version 1")).to_be_visible()
    expect(toast(page)).to_have_text("Version 2 is live.")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert in_service(server, name) == (2, None)


@pytest.mark.exhaustive
def test_an_outdated_page_changes_nothing(page, server, visit, copy_of):
    name, canary = copy_of("softmax", "svm", "softmax"), {"version": 2, "percent": 5}
    visit(f"models/{name}/versions")
    for label, verb, meanwhile, expected in [
        ("Roll back to version 2", "Roll back", {"version": 1}, (1, None)),
        ("Promote version 3", "Promote", {"canary": canary}, (1, canary)),
        ("End canary", "End it", {"version": 2}, (2, None)),
    ]:
        expect(button(page, label)).to_be_visible()
        release(server, name, **meanwhile)
        button(page, label).click()
        confirm(page, verb)
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(toast(page)).to_contain_text(
            re.compile(f"Nothing was changed.*{expected[0]} is live")
        )
        expect(card(page, "In service")).to_contain_text(toast(page).text_content().split(". ")[1])
        assert in_service(server, name) == expected

    def just_before(route):
        release(server, name, version=3)
        route.continue_()

    page.route("**/rollback?*", just_before)
    button(page, "Roll back to version 1").click()
    confirm(page, "Roll back")
    expect(toast(page)).to_contain_text(re.compile("Nothing was changed.*3 is live"))
    assert (in_service(server, name), refusals(page)) == ((3, None), [409])


def test_a_canary_takes_a_decimal_comma_and_promote_asks_first(page, server, visit, churn, copy_of):
    name = copy_of(churn["name"], "softmax", "svm")
    visit(f"models/{name}/versions")
    dialog = page.get_by_role("dialog")
    button(page, "Canary version 2").click()
    control(page, "Percent of requests").fill("250")
    confirm(page, "Start canary")
    expect(dialog).to_contain_text("from 0 to 100")
    control(page, "Percent of requests").clear()
    page.keyboard.type("2,5\n")
    expect(toast(page)).to_have_text("Version 3 is live, and version 2 answers 2.5% of requests.")
    expect(button(page, "End canary")).to_be_visible()
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)

    button(page, "Promote version 1").click()
    expect(dialog).to_contain_text("This ends the canary of version 2")
    expect(dialog).to_contain_text("its input columns differ (it adds spend")
    confirm(page, "Cancel")
    assert in_service(server, name) == (3, {"version": 2, "percent": 2.5})
    button(page, "End canary").click()
    confirm(page, "End it")
    expect(toast(page)).to_have_text("Version 3 is live.")
    assert in_service(server, name) == (3, None)


def test_the_sliders_threshold_becomes_a_version(page, server, visit, churn, copy_of):
    name = copy_of(churn["name"])
    visit(f"models/{name}")
    card(page, "Threshold").get_by_role("slider").press("ArrowLeft")
    point = next(p for p in churn["metrics"]["thresholds"] if p["threshold"] == 0.29)
    expect(card(page, "Threshold").locator(".stat strong")).to_have_text(
        ["0.29", percent(point["precision"]), percent(point["recall"])]
    )
    button(page, "Use this threshold").click()
    confirm(page, "Make the version")
    expect(control(page, "Version")).to_have_value("2")
    expect(toast(page)).to_have_text("Version 2 is live.")

    button(page, "Use this threshold").click()
    page.get_by_label("Put it in service").uncheck()
    confirm(page, "Make the version")
    expect(control(page, "Version")).to_have_value("3")
    versions = ok(server.get(f"/models/{name}"))["versions"]
    assert [(each["threshold"], each["live"]) for each in versions] == [
        (0.3, False),
        (0.29, True),
        (0.29, False),
    ]


def test_export_import_and_deletion_on_a_phone(page, server, visit, copy_of):
    name = copy_of("softmax")
    page.set_viewport_size(PHONE)
    visit(f"models/{name}/versions")
    with page.expect_download() as download:
        button(page, "Export version 1").click()
    button(page, "Import a version").click()
    choose(page, "Drop an exported version", download.value.path().read_bytes(), "any.zip")
    control(page, "Put in service").select_option("false")
    confirm(page, "Import")
    expect(toast(page)).to_have_text("Imported as version 2. Version 1 is live.")
    expect(card(page, "About this version").locator("dt").first).to_have_text("Imported")
    visit(f"models/{name}/versions")

    delete = button(page, "Delete version 2")
    delete.evaluate("button => button.scrollIntoView({block: 'center'})")
    expect(page.get_by_role("columnheader", name="Version 2")).to_be_in_viewport()
    delete.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(delete).to_be_focused()
    assert ok(server.get(f"/models/{name}"))["version_count"] == 2
    page.keyboard.press("Enter")
    confirm(page, "Delete")
    expect(page.get_by_role("columnheader")).to_have_text(["Version 1 live"])

    button(page, "Delete this model").click()
    visit("jobs")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert ok(server.get(f"/models/{name}"))


def test_the_reason_to_keep_a_version_back_comes_first_and_again(page, server, visit, copy_of):
    name = copy_of("softmax")
    server.train(name=name, params={"C": 0.001})
    visit(f"models/{name}?version=2")
    reason = "Kept out of service: it is worse: its log_loss is"
    expect(page.locator("main .notice").first).to_contain_text(reason)
    page.get_by_role("link", name="Compare and promote").click()
    button(page, "Promote version 2").click()
    dialog, held = page.get_by_role("dialog"), []
    expect(dialog).to_contain_text(reason)

    page.route("**/live?*", lambda route: held.append(route))
    with page.expect_request("**/live?*"):
        confirm(page, "Promote")
    for _ in range(2):
        page.keyboard.press("Escape")
    expect(dialog.get_by_role("button", name="Cancel")).to_be_disabled()
    while not held:
        page.evaluate("0")
    held[0].continue_()
    expect(button(page, "Roll back to version 1")).to_be_visible()

    button(page, "Delete version 1").click()
    expect(dialog).to_contain_text("Roll back goes to this version")


def test_an_import_is_named_after_the_file_that_was_chosen_last(page, visit):
    visit("models")
    button(page, "Import a version").click()
    for file, name in ("first-v1.zip", "first"), ("second-2.zip", "second"):
        choose(page, "Drop an exported version", b"zip", file)
        expect(control(page, "Model name")).to_have_value(name)
    control(page, "Model name").fill("mine")
    choose(page, "Drop an exported version", b"zip", "third.zip")
    expect(page.get_by_role("dialog")).to_contain_text("The file is third.zip")
    expect(control(page, "Model name")).to_have_value("mine")

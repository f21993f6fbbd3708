"""Downloading and deleting what is stored, and which rows a retraining starts from."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, confirm, control, enter, refusals, submit, toast
from tests.harness import ok
from tests.service.test_appending import append, batch, batches_of, live_version


@pytest.mark.exhaustive
def test_an_outdated_page_deletes_no_model(page, server, visit, copy_of):
    name = copy_of("softmax", "svm")
    visit(f"models/{name}/versions")
    button(page, "Delete this model").click()
    ok(server.post(f"/models/{name}/rollback"))
    confirm(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was deleted")
    assert (refusals(page), ok(server.get(f"/models/{name}"))["version_count"]) == ([409], 2)


def test_a_stored_table_is_downloaded_and_its_revision_deleted(page, server, visit):
    name = "0-listed-first"
    for number in (0, 1):
        ok(server.upload("/datasets", batch(number), name=name))
    visit("train")
    with page.expect_download() as download:
        button(page, f"Download {name}").click()
    assert download.value.path().read_bytes().splitlines() == batch(1).splitlines()
    button(page, f"Delete {name}").click()
    confirm(page, "Delete")
    expect(toast(page)).to_have_text(f"Revision 2 of {name} is deleted.")
    assert ok(server.get(f"/datasets/{name}"))["revision"] == 1


@pytest.mark.exhaustive
def test_retraining_a_version_that_was_kept_back_takes_the_live_rows(page, server, visit):
    server.train_on(batch(0), "not-those-rows.csv", algorithm="softmax")
    server.version_from(
        append(server, "not-those-rows", batch(1), promote="unless_worse", min_score=0.999)
    )
    visit("models/not-those-rows/retrain?version=2")
    expect(control(page, "Table").locator(":checked")).to_contain_text("Live version 1's")
    enter(page, {"Worst score to accept": "", "Key": "invoice_id"})
    submit(page, "Retrain", 3)
    live = live_version(server, "not-those-rows")
    assert (live["version"], live["origin"]["recipe"]["key"]) == (3, "invoice_id")
    assert batches_of(server, live) == {0}

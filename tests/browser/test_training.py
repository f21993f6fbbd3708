"""The Train and Retrain forms, and the jobs that they start."""

import os
import re

import pytest
from playwright.sync_api import expect

from separatrix.models.columns.roles import COLUMN_LISTS
from separatrix.models.recipe import Trait, options_with
from tests.browser.steps import (
    PHONE,
    button,
    card,
    choose,
    control,
    drop,
    enter,
    expect_values,
    follow,
    percent,
    refusals,
    submit,
    toast,
    unfold_training,
)
from tests.harness import ok
from tests.samples import customers, to_csv, without
from tests.tables.reading import xlsx

RECORDS = without(customers(), "joined", "comment")
TABLE = to_csv(RECORDS)
QUICK = {"Target column": "churn", "Algorithm": "softmax", "Search for settings": "false"}


@pytest.fixture
def review(page, visit):
    """Drops a table on the Train page, and waits for the form."""

    def review(content, filename):
        visit("train")
        choose(page, "Drop a table here", content, filename)
        expect(card(page, "Columns")).to_be_visible()

    return review


def test_every_option_of_the_api_has_a_control(page, server, review):
    review(TABLE, "options.csv")
    names = page.locator("main [name]").evaluate_all("all => all.map((each) => each.name)")
    uses = control(page, "Use age as").evaluate("s => [...s.options].map((each) => each.value)")
    request = ok(server.get("/openapi.json"))["components"]["schemas"]["TrainRequest"]
    offered = {name.partition(".")[0] for name in names + uses}
    assert request["properties"].keys() - offered == {
        *("dataset", "revision", "wait", "clear", "expected_version")
    }
    method = page.evaluate("import('./forms/options.js').then((options) => options.METHOD)")
    assert {*method} == options_with(Trait.METHOD)


@pytest.mark.exhaustive
def test_a_phone_shows_each_columns_use_in_full(page, review):
    page.set_viewport_size(PHONE)
    review(TABLE, "phone.csv")
    grid, use = page.get_by_role("group", name="Columns"), control(page, "Use plan as")
    assert grid.evaluate("grid => grid.scrollWidth - grid.clientWidth") == 0
    width = use.bounding_box()["width"]
    use.evaluate("use => (use.style.width = 'max-content')")
    assert use.bounding_box()["width"] <= width


@pytest.mark.exhaustive
def test_roles_and_options_reach_the_model(page, server, review):
    records = [row | {"zone": n % 3 * 10, "day": n // 2} for n, row in enumerate(customers())]
    records[5]["spend"] = "unknown"
    review(to_csv(records), "roles.csv")
    expect(page.get_by_role("row", name="spend")).to_contain_text("'unknown' is text among numbers")
    uses = {"zone": "categorical", "joined": "dates", "comment": "text", "region": "ignore"}
    enter(page, QUICK | {f"Use {column} as": use for column, use in uses.items()})
    enter(
        page,
        {
            "Group": "customer_id",
            "Time": "day",
            "Parameters": '{"C": 2}',
            "Judge by": "f1",
            "Worst score to accept": "0,999",
            "Least recall": "0.5",
            "Cost of a missed row": "2,5",
        },
    )
    submit(page, "Train", 1)

    version = ok(server.get("/models/roles/versions/1"))
    kinds, origin = {each["name"]: each["kind"] for each in version["features"]}, version["origin"]
    assert [kinds.get(name) for name in ("spend", *uses)] == [
        "number",
        "category",
        "date",
        "text",
        None,
    ]
    assert (origin["group"], origin["time"]) == ("customer_id", "day")
    assert {
        name: each
        for name, each in origin["recipe"].items()
        if name not in (*COLUMN_LISTS, "target", "group", "time")
    } == {
        "algorithm": "softmax",
        "tune": False,
        "params": {"C": 2},
        "metric": "f1",
        "min_score": 0.999,
        "costs": {"false_negative": 2.5},
    }
    expect(toast(page)).to_contain_text("kept out of service. No version is in service.")
    expect(page.locator("main .notice.bad").first).to_contain_text("0.999")
    words = version["main_words"][0]["words"][0]
    expect(card(page, "Main words of comment")).to_contain_text(", ".join(words))


@pytest.mark.exhaustive
def test_a_name_that_exists_says_what_will_happen(page, server, review, copy_of):
    name = copy_of("softmax", "svm")
    ok(server.put(f"/models/{name}/live", json={"canary": {"version": 1, "percent": 5}}))
    review(TABLE, f"{name}.csv")
    notice = card(page, "What to predict").get_by_role("status")
    expect(notice).to_contain_text(
        re.compile("exists.*replaces live version 2 unless it is clearly worse.*ends the canary")
    )
    enter(page, {"Put in service": "false"})
    expect(notice).to_contain_text("Version 2 stays live")
    enter(page, {"Model name": "not-taken"})
    expect(notice).to_have_count(0)


@pytest.mark.exhaustive
def test_reading_options_apply_before_training_and_choices_stay(page, server, visit, review):
    rows = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]
    review(xlsx(January=rows, February=rows[:101]), "sheets.xlsx")
    expect(control(page, "Sheet").locator("option")).to_have_text(
        ["Automatic: January", "January", "February"]
    )
    expect(page.get_by_text("“Sheet” for another")).to_be_visible()
    choices = QUICK | {"Use region as": "ignore", "Model name": "february"}
    enter(page, choices | {"Sheet": "February"})
    button(page, "Train").click()
    expect(page.get_by_text("100 rows")).to_be_visible()
    expect_values(page, choices | {"Sheet": "February"})
    assert server.get("/models/february").status_code == 404

    submit(page, "Train", 1)
    assert ok(server.get("/models/february/versions/1"))["rows"] == 100
    page.go_back()
    expect_values(page, choices)
    button(page, "Start afresh").click()
    expect_values(page, {"Model name": "sheets", "Use region as": ""})

    visit("models/february/retrain")
    choose(page, "Drop a newer table", xlsx(January=rows, February=rows[:121]), "newer.xlsx")
    expect_values(page, {"Sheet": "February"})
    submit(page, "Retrain", 2)
    assert ok(server.get("/models/february/versions/2"))["rows"] == 120


@pytest.mark.exhaustive
def test_an_error_points_at_its_control_in_the_pages_words(page, review):
    review(TABLE, "errors.csv")
    for values, label, words in [
        ({"Target column": "spend"}, "Target column", "if they really are classes"),
        (
            {"Target column": "region", "Least recall": "0.8"},
            "Least recall",
            "is for two classes",
        ),
        ({"Target column": "churn", "Parameters": '{"c": 1}'}, "Parameters", "did you mean 'C'"),
        (
            {"Parameters": "", "Use plan as": "numeric"},
            "Use plan as",
            "'plan' has no numbers",
        ),
        ({"Seconds to search": "soon"}, "Seconds to search", "must be a number"),
    ]:
        enter(page, values)
        expect(page.locator("[aria-invalid]")).to_have_count(0)
        page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = false))")
        button(page, "Train").click()
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.locator("[aria-invalid]")).to_have_accessible_name(label)
        expect(control(page, label)).to_be_focused()
    assert refusals(page) == [422] * 4


@pytest.mark.exhaustive
def test_dropping_a_file_again_keeps_what_its_model_is_for(page, server, review):
    purpose = {"target": "churn", "ignore": "region", "min_recall": 0.8, "min_score": 0.1}
    server.train_on(TABLE, "dropped-again.csv", algorithm="softmax", seed=3, **purpose)
    review(TABLE, "dropped-again.csv")
    shown = {"Target column": "churn", "Use region as": "ignore", "Least recall": "0.8", "Seed": ""}
    expect_values(page, shown)
    enter(page, QUICK | {"Use age as": "ignore", "Worst score to accept": ""})
    submit(page, "Train", 2)

    review(TABLE, "dropped-elsewhere.csv")
    enter(page, QUICK | {"Use plan as": "ignore", "Model name": "dropped-again"})
    submit(page, "Train", 3)
    _, second, third = (v["origin"] for v in ok(server.get("/models/dropped-again"))["versions"])
    assert (second["ignore"], "min_score" in second["recipe"]) == (["region", "age"], False)
    assert {"region", "plan"} <= {*third["ignore"]}
    assert second["recipe"]["min_recall"] == third["recipe"]["min_recall"] == 0.8


def test_a_guessed_target_is_not_chosen_and_a_share_may_be_a_percentage(page, server, review):
    review(TABLE.replace(b"plan", b"class", 1), "percentages.csv")
    expect_values(page, {"Target column": ""})
    enter(page, QUICK | {"Least recall": "75 %", "Worst score to accept": "90"})
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("is at most 1")
    expect(control(page, "Worst score to accept")).to_be_focused()
    enter(page, {"Worst score to accept": "7,5%", "Accuracy to promise": "90"})
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("“Accuracy to promise” should be less than 1")
    enter(page, {"Accuracy to promise": ""})
    submit(page, "Train", 1)
    recipe = ok(server.get("/models/percentages/versions/1"))["origin"]["recipe"]
    assert (recipe["min_recall"], recipe["min_score"], refusals(page)) == (0.75, 0.075, [422] * 2)


def test_after_a_refused_file_the_next_starts_afresh(page, visit, tmp_path):
    (file := tmp_path / "corrected.csv").write_bytes(b"a,b\n")
    os.utime(file, (1e9, 1e9))
    visit("train")
    page.get_by_label("Drop a table here").set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text("rows")
    enter(page, {"Rows to skip at the end": "100"})
    file.write_bytes(TABLE)
    button(page, "Send again").click()
    expect(page.get_by_role("alert")).to_contain_text("corrected.csv has been changed")
    page.get_by_label("Drop a table here").set_input_files(file)
    expect(page.get_by_text("corrected · 240 rows")).to_be_visible()
    assert refusals(page) == [422]


@pytest.mark.exhaustive
def test_a_file_can_be_dropped_wherever_one_is_invited(page, visit):
    visit("models")
    drop(page.get_by_role("link", name="Bring your own table"), first=TABLE)
    expect_values(page, {"Model name": "first"})
    drop(card(page, "Columns"), second=TABLE)
    expect_values(page, {"Model name": "second"})
    drop(page.locator("body"), third=TABLE, fourth=TABLE)
    expect(toast(page)).to_have_text("Drop one file at a time.")
    drop(page.locator("body"), nothing=b"")
    expect(page.get_by_role("alert")).to_contain_text("nothing.csv is empty. Save or export it")
    drop(page.locator("body"), headers=b"a,b\n")
    expect(page.get_by_role("alert")).to_contain_text("rows")
    expect(page.get_by_text("Change how the file is read")).to_be_visible()
    drop(page.locator("body"), ragged=TABLE + b"1,2\n" + TABLE)
    expect(page.get_by_role("alert")).to_contain_text(
        re.compile("“Separator”.*“Lines to skip at the top”")
    )
    for picture in b"GIF89a\x01\x00\x01\x00", b'<svg xmlns="http://www.w3.org/2000/svg">\n</svg>':
        with page.expect_response("**/datasets"):
            choose(page, "Drop a table here", picture, "picture")
        expect(page.get_by_role("alert")).to_contain_text("an image")
    assert refusals(page) == [422] * 4


def test_retrain_repeats_the_version_on_screen(page, server, visit, churn, copy_of):
    name = copy_of(churn["name"], "softmax")
    ok(server.upload("/datasets", to_csv(RECORDS[:50]), name=churn["origin"]["dataset"]))
    visit(f"models/{name}?version=1")
    follow(page, "Retrain")
    expect(card(page, "Retrain version 1")).to_be_visible()
    expect_values(page, {"Threshold": "0.3", "Scaling": "minmax", "Use region as": "ignore"})
    submit(page, "Retrain", 3)
    again = ok(server.get(f"/models/{name}/versions/3"))
    assert again["origin"] | {"recipe": None} == churn["origin"] | {"recipe": None}
    assert again["origin"]["recipe"].items() >= churn["origin"]["recipe"].items()
    expect(toast(page)).to_contain_text("kept out of service. Version 2 is live.")


@pytest.mark.exhaustive
def test_retrain_on_new_rows_takes_edits_and_shows_the_comparison(
    page, server, visit, churn, copy_of
):
    name, newer = copy_of(churn["name"]), without(customers(seed=1), "joined", "comment")
    newer[0]["spend"] = "n/k"
    visit(f"models/{name}/retrain")
    choose(page, "Drop a newer table", to_csv(newer), "newer.csv")
    page.get_by_label("Add these rows").check()
    enter(page, {"Scaling": "", "Seed": "7", "Put in service": "if_better"})
    submit(page, "Retrain", 2)

    version = ok(server.get(f"/models/{name}/versions/2"))
    changes = {"seed": 7, "scaling": "standard", "rows": 480, "threshold": 0.3}
    assert {key: version[key] for key in changes} == changes
    assert (version["origin"]["ignore"], version["live"]) == (["region"], False)
    scores = version["comparison"]["scores"]
    expect(card(page, "Against the version that was live").locator(".stat")).to_contain_text(
        [f"Version {number}{scores[number]:.3f}" for number in "21"]
    )


@pytest.mark.exhaustive
def test_a_cancelled_job_leads_back_to_its_form(page, server, review):
    endless = '{"solver": "gd", "tol": 0, "max_iter": 1000000000, "learning_rate": 1e-6}'
    review(TABLE, "endless.csv")
    enter(page, QUICK | {"Parameters": endless})
    button(page, "Train").click()
    page.wait_for_url("**/#/jobs/*")
    job = re.search(r"/jobs/\w+", page.url)[0]
    try:
        expect(page.get_by_text("Scoring on held-out rows", exact=True)).to_be_visible()

        page.set_viewport_size(PHONE | {"width": 300})
        follow(page, "Jobs")
        jobs = page.get_by_role("group", name="Jobs")
        jobs.focus()
        scrolled = jobs.evaluate("list => { list.scrollLeft = 20; return list.scrollLeft; }")
        took = jobs.locator("tbody td:last-child").first
        expect(took).not_to_have_text(took.text_content())
        expect(jobs).to_be_focused()
        assert jobs.evaluate("list => list.scrollLeft") == scrolled > 0

        follow(page, "endless")
        button(page, "Cancel training").click()
        follow(page, "Train again")
        expect_values(page, QUICK | {"Parameters": endless})
        assert ok(server.get(job))["status"] == "cancelled"
    finally:
        server.post(f"{job}/cancel")


@pytest.mark.exhaustive
def test_a_job_that_ends_before_its_page_loads_leads_to_the_report(page, server, review):
    def once_finished(route):
        server.job_when(route.request.url, lambda job: job["finished_at"])
        route.continue_()

    page.route(f"{server.url}/jobs/*", once_finished)
    review(TABLE, "quick.csv")
    enter(page, QUICK | {"Basis": "rules", "Judge by": "accuracy", "Search for settings": "true"})
    submit(page, "Train", 1)
    version = ok(server.get("/models/quick/versions/1"))
    assert (version["basis"], version["origin"]["metric"]) == ("rules", "accuracy")
    expect(card(page, "About this version")).to_contain_text("Curves, steps and interactions")
    unfold_training(page)
    expect(card(page, "Tuning").locator(".winner")).to_have_text(
        percent(version["leaderboard"][0]["score"])
    )

    follow(page, "Jobs")
    follow(page, "quick")
    expect(page.get_by_role("link", name="See quick v1")).to_be_visible()

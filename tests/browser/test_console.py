import json
import os
import re
import shlex

import pytest
from playwright.sync_api import expect

from app.api.routes.pages import ContentTaggedFiles
from tests.harness import SETOSA, ok
from tests.samples import customers, from_csv, to_csv

MARKUP = "<img src=x onerror=alert(1)>"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def choose(page, label, content, name):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def train(page, version, algorithm="auto", choices=()):
    page.get_by_text("More options").click()
    for label, value in choices:
        page.get_by_label(label, exact=True).select_option(value)
    page.get_by_label("Algorithm").select_option(algorithm)
    # More than the search needs, so that the clock does not decide what it finds.
    page.get_by_label("Seconds to search for settings").fill("600")
    button(page, "Train").click()
    expect(page.get_by_label("Version", exact=True)).to_have_value(str(version))


def refusals(page):
    """Takes the failed requests out of the page's faults, and gives their statuses."""
    found = [re.search(r"status of (\d+)", str(fault)) for fault in page.faults]
    page.faults[:] = [fault for fault, match in zip(page.faults, found, strict=True) if not match]
    return [int(match[1]) for match in found if match]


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


def test_from_a_file_to_a_rollback_behind_a_prefix(page, server, behind_prefix, table):
    content, target, rows = table
    name, base = f"console-{target}", behind_prefix(server)
    page.goto(f"{base}/")
    follow(page, "Train a model")
    choose(page, "Drop a table here", content, f"{name}.csv")
    page.get_by_label("Target column").select_option(target)
    train(page, 1, "svm")

    version = ok(server.get(f"/models/{name}/versions/1"))
    metrics = version["metrics"]
    expect(card(page, "Score")).to_contain_text(f"{metrics['accuracy']:.1%} right")
    expect(card(page, "Score").locator("li").last).to_contain_text(
        f"{metrics['baseline_accuracy']:.1%}"
    )
    expect(card(page, "Confusion matrix").locator("tbody td")).to_have_text(
        [str(count) for row in metrics["confusion_matrix"] for count in row]
    )
    assert version["origin"]["metric"] is None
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
    train(page, 2, "softmax")
    expect(card(page, "Training loss").locator("polyline")).to_be_visible()
    follow(page, "Versions")
    button(page, "Roll back to version 1").click()
    expect(card(page, "In service")).to_contain_text("Version 1 answers every request")
    assert ok(server.get(f"/models/{name}"))["live_version"] == 1


def test_a_job_that_ends_before_its_page_loads_leads_to_the_report(page, server):
    def once_finished(route):
        server.job_when(route.request.url, lambda job: job["finished_at"])
        route.continue_()

    page.route(f"{server.url}/jobs/*", once_finished)
    page.goto(f"{server.url}/ui/#/train")
    choose(page, "Drop a table here", to_csv(customers()), "quick.csv")
    page.get_by_label("Target column").select_option("churn")
    train(page, 1, "softmax")

    follow(page, "Jobs")
    follow(page, "quick")
    expect(page.get_by_role("link", name="See quick v1")).to_be_visible()


def test_a_chosen_basis_and_metric_reach_the_report(page, server):
    page.goto(f"{server.url}/ui/#/train")
    choose(page, "Drop a table here", to_csv(customers()), "chosen.csv")
    page.get_by_label("Target column").select_option("churn")
    train(page, 1, "softmax", [("Basis", "rules"), ("Judge by", "accuracy")])
    version = ok(server.get("/models/chosen/versions/1"))
    assert (version["basis"], version["origin"]["metric"]) == ("rules", "accuracy")
    expect(card(page, "About this version")).to_contain_text("Curves, steps and interactions")
    expect(card(page, "Tuning").locator(".winner")).to_have_text(
        f"{version['leaderboard'][0]['score']:.1%}"
    )
    follow(page, "Retrain")
    expect(page.get_by_label("Judge by")).to_have_value("accuracy")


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
    about, grid = card(page, "About this version"), card(page, "Tuning")
    expect(about).to_contain_text("70% of the blendSoftmax: C 1Curves, steps")
    expect(about).to_contain_text("30% of the blendSVM: kernel rbf, C 1, gamma 0.5Columns as ramps")
    expect(grid.locator(".hit")).to_have_count(5)
    expect(grid.locator(".winner")).to_have_text(["0.100", "0.200"])
    expect(grid.locator(".hit", has_text="0.100")).to_have_css("--share", "1")
    expect(grid.locator(".hit", has_text="0.500")).to_have_css("--share", "0")


def test_corrections_reach_the_model_and_outlast_a_retraining(page, server):
    records = [row | {"zone": index % 3 * 10} for index, row in enumerate(customers())]
    records[5]["spend"] = "ask"
    page.goto(f"{server.url}/ui#/train")
    choose(page, "Drop a table here", to_csv(records, delimiter=";"), "corrected.csv")
    expect(page.get_by_text("semicolon-separated")).to_be_visible()
    expect(page.get_by_label("Use joined as")).to_have_value("date")
    expect(page.get_by_role("row", name="spend")).to_contain_text("text among numbers")
    page.get_by_text("Change how the file is read").click()
    page.get_by_label("Words for a gap").fill("ask")
    button(page, "Read again").click()
    expect(page.get_by_label("Use spend as")).to_have_value("number")

    page.get_by_label("Target column").select_option("churn")
    for column, use in {
        "zone": "category",
        "joined": "out",
        "comment": "out",
        "region": "out",
        "shop": "category",
    }.items():
        page.get_by_label(f"Use {column} as").select_option(use)
    train(page, 1, "softmax")
    first = ok(server.get("/models/corrected/versions/1"))
    kinds = {feature["name"]: feature["type"] for feature in first["features"]}
    assert kinds == dict.fromkeys(["spend", "age"], "number") | dict.fromkeys(
        ["plan", "shop", "zone"], "category"
    )
    assert first["origin"]["id_columns"] == ["customer_id"]

    page.get_by_role("slider").press("ArrowLeft")
    point = next(p for p in first["metrics"]["thresholds"] if p["threshold"] == 0.49)
    expect(card(page, "Threshold").locator(".stat strong")).to_have_text(
        ["0.49", f"{point['precision']:.1%}", f"{point['recall']:.1%}"]
    )

    follow(page, "Retrain")
    expect(page.get_by_label("Use zone as")).to_have_value("category")
    expect(page.get_by_label("Use region as")).to_have_value("out")
    page.get_by_label("Use region as").select_option("category")
    train(page, 2, "softmax")
    second = ok(server.get("/models/corrected/versions/2"))
    assert {feature["name"] for feature in second["features"]} == {*kinds, "region"}
    follow(page, "Compare and promote")
    button(page, "Promote version 2").click()
    expect(page.get_by_role("dialog")).to_contain_text("callers may have to change")


def test_markup_stays_text_on_every_page_of_a_phone(page, server):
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
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(f"{server.url}/ui/#/train")
    choose(page, "Drop a table here", to_csv(records), "markup.csv")
    shows_it(card(page, "Columns"))
    train(page, 1)
    for title in ("Confusion matrix", "Each class", "Feature importance", "Threshold"):
        shows_it(card(page, title))
    shows_it(card(page, "Decision regions").locator(".legend"))

    follow(page, "Try it")
    page.get_by_label("__proto__", exact=True).select_option(awkward)
    page.get_by_label(MARKUP, exact=True).fill("1000")
    expect(card(page, "Prediction")).to_contain_text("An unusual value")
    shows_it(card(page, "Prediction").locator(".figure"))
    body = json.loads(shlex.split(page.locator("pre").inner_text())[-1])
    assert body == {"model": "markup", "features": {MARKUP: 1000, "__proto__": awkward}}

    ok(server.post("/predict", json={"model": "markup", "instances": [[99, MARKUP]] * 200}))
    follow(page, "Drift")
    shows_it(card(page, MARKUP))
    expect(card(page, MARKUP)).to_contain_text("Drifted")


def test_canary_promotion_and_deletion(page, server):
    for _ in range(2):
        server.train(name="released", algorithm="softmax", promote=False)
    page.goto(f"{server.url}/ui/#/models/released/versions")
    service = card(page, "In service")
    expect(service).to_contain_text("No version is in service")
    button(page, "Promote version 1").click()
    button(page, "Canary version 2").click()
    page.get_by_label("Percent of requests").fill("25")
    page.keyboard.press("Enter")
    expect(service).to_contain_text("Version 2 answers 25%")
    assert ok(server.get("/models/released"))["canary"] == {"version": 2, "percent": 25}
    button(page, "End canary").click()

    button(page, "Delete version 2").click()
    page.keyboard.press("Escape")
    expect(button(page, "Delete version 2")).to_be_focused()
    assert ok(server.get("/models/released"))["version_count"] == 2
    page.keyboard.press("Enter")
    button(page, "Delete").click()
    expect(page.get_by_role("columnheader")).to_have_text(["Version 1 live"])

    button(page, "Delete this model").click()
    page.goto(f"{server.url}/ui/#/jobs")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert ok(server.get("/models/released"))


def test_a_job_shows_its_progress_and_can_be_cancelled(page, server):
    job = server.start_slow_job("console-slow")
    try:
        page.goto(f"{server.url}/ui/#/jobs")
        follow(page, "console-slow")
        expect(page.get_by_text("Scoring on held-out rows", exact=True)).to_be_visible()
        button(page, "Cancel training").click()
        expect(page.get_by_text("No version was made")).to_be_visible()
        assert ok(server.get(job))["status"] == "cancelled"
    finally:
        server.post(f"{job}/cancel")


def test_failures_say_what_to_do(page, server):
    page.goto(f"{server.url}/ui/#/models/absent")
    expect(page.get_by_role("alert")).to_contain_text("absent")
    page.goto(f"{server.url}/ui/#/train?dataset=absent")
    expect(page.get_by_text("Drop it again")).to_be_visible()
    choose(page, "Drop a table here", b"a,b\n", "headers-only.csv")
    expect(page.get_by_role("alert")).to_contain_text("rows")
    choose(page, "Drop a table here", to_csv(customers()), "regression.csv")
    page.get_by_label("Target column").select_option("spend")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("regression")
    assert refusals(page) == [404, 404, 422, 422]


def test_a_key_is_asked_for_and_stays_out_of_sight(page, start_server):
    server = start_server(admin_key="admin-secret", predict_key="predict-secret")
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{server.url}/ui/#/models/svm/try")
    dialog = page.get_by_role("dialog")
    for prompt, key in [
        ("separatrix key", "wrong"),
        ("not accepted", "predict-secret"),
        ("only predicts", "admin-secret"),
    ]:
        expect(dialog).to_contain_text(prompt)
        page.keyboard.type(f"{key}\n")
    expect(card(page, "Prediction")).to_contain_text("versicolor")
    page.reload()
    expect(page.locator("pre")).to_contain_text("X-API-Key: $KEY")
    assert "secret" not in " ".join([page.content(), *urls])
    assert page.evaluate("localStorage.length") == 0

    button(page, "Forget key").click()
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("needs the admin key")
    assert refusals(page) == [401, 401, 403, 401]


def test_assets_are_guarded_and_revalidated(server):
    for path in ("/ui/", "/ui/pages/try.js"):
        headers = server.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["x-content-type-options"] == "nosniff"
        assert headers["cache-control"] == "no-cache"
        assert server.get(path, headers={"If-None-Match": headers["etag"]}).status_code == 304
        assert server.get(path, headers={"If-None-Match": '"older"'}).status_code == 200
    for path in ("/ui/pages", "/ui/%2e%2e/main.py"):
        assert server.get(path).status_code == 404


def test_a_file_that_changes_but_keeps_its_size_and_date_is_sent_again(tmp_path):
    files, file = ContentTaggedFiles(directory=tmp_path), tmp_path / "main.js"

    def get(content, etag=""):
        file.write_text(content)
        os.utime(file, (0, 0))
        scope = {"type": "http", "headers": [(b"if-none-match", etag.encode())]}
        return files.file_response(file, file.stat(), scope)

    etag = get("old").headers["etag"]
    assert (get("old", etag).status_code, get("new", etag).status_code) == (304, 200)


def test_only_a_browser_is_sent_to_the_console(server):
    assert server.get("/", headers={"Accept": "text/html,*/*"}).headers["location"] == "ui/"
    assert ok(server.get("/")) == {"status": "alive"}


def test_untracked_rows_stay_out_of_drift(server):
    server.train(name="untracked", algorithm="softmax")
    # The larger request is scored in a helper process.
    for rows in (3, 20_000):
        request = {"model": "untracked", "instances": [SETOSA] * rows}
        ok(server.post("/predict", json=request | {"track": False}))
        ok(server.post("/predict?track=false", json=request))
        ok(server.post("/predict", json=request))
    assert ok(server.get("/models/untracked/drift"))["rows"] == 20_003

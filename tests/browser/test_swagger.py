import json
import re

import pytest
from playwright.sync_api import expect

from tests.harness import ADMIN_KEY, COMMAND, PREDICT_KEY, SETOSA, Server
from tests.samples import customers, to_csv

JSON, CSV, FORM = "application/json", "text/csv", "multipart/form-data"
IRIS_FEATURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


class Operation:
    """One route on the page, opened and ready to try."""

    def __init__(self, page, name, is_open=False, tag=None):
        self.page, self.block = page, page.locator(f".opblock[id$='-{name}']")
        if tag:
            page.locator(f".opblock-tag[data-tag='{tag}']").click()
        if not is_open:
            self.block.locator(".opblock-summary-control").click()
        self.press("Try it out")
        self.body = self.block.locator("textarea.body-param__text")
        self.examples = self.block.locator(".opblock-section-request-body .examples-select select")
        self.response = self.block.locator(".live-responses-table .response")
        self.more = self.block.locator(".more-options > summary")

    def press(self, button):
        self.block.locator("button", has_text=button).click()

    def choose(self, media_type):
        self.block.get_by_label("Request content type").select_option(media_type)
        return self

    def field(self, name):
        return self.block.locator(f"tr[data-property-name={name}] :is(input, select)").first

    def send(self, status=200):
        reply = self.reply_to_execute()
        assert reply.status == status, reply.text()
        return reply

    def reply_to_execute(self):
        with self.page.expect_response(lambda r: r.request.resource_type == "fetch") as waiting:
            self.press("Execute")
        shown = self.response.locator(".response-col_status")
        expect(shown).to_have_text(str(waiting.value.status))
        return waiting.value

    def execute(self, status=200):
        return self.send(status).json()

    def gap_to_execute(self):
        """In pixels, from the file box."""
        boxes = self.field("file"), self.block.locator(".execute")
        file, execute = (each.bounding_box()["y"] for each in boxes)
        return execute - file


def authorize(page, key, box):
    scheme = page.locator(".auth-container").nth(box)
    scheme.get_by_role("textbox").fill(key)
    scheme.locator("button.authorize").click()
    return scheme


def forget(page, expected):
    """Chromium logs a refused request as an error, and Swagger a link to a name with a `_`."""
    page.faults[:] = [fault for fault in page.faults if not re.search(expected, str(fault))]


def show_features(page, name):
    page.get_by_label("Model", exact=True).fill(name)
    page.get_by_role("button", name="Show its features").click()


def test_iris_comes_first_and_works_behind_a_prefix(page, server, behind_prefix):
    url = behind_prefix(server)
    page.goto(f"{url}/docs")
    routes = page.locator(".opblock-summary-path")
    expect(routes).to_contain_text(["/predict", "/predict_proba", "/train"])
    assert routes.count() < 10
    predict = Operation(page, "predict_classes")
    expect(predict.block).to_contain_text(re.compile(".*".join([*IRIS_FEATURES, "centimetres"])))
    expect(predict.block.locator("tr[data-param-name]")).to_have_count(1)
    assert predict.execute()["predictions"] == ["setosa"]
    console = page.get_by_role("link", name="Open the console")
    assert console.evaluate("a => a.href") == f"{url}/ui/"
    show_features(page, "svm")
    expect(page.locator(".info .title")).to_contain_text("Separatrix: svm")
    assert page.url == f"{url}/docs?model=svm"


def test_showing_a_models_features_shows_them_and_keeps_the_key(page, keyed):
    page.goto(f"{keyed.url}/docs")
    page.locator(".auth-wrapper .authorize").click()
    authorize(page, ADMIN_KEY, box=0).get_by_role("button", name="Close").click()
    show_features(page, "svn")
    expect(page.get_by_role("alert")).to_contain_text("no model is named 'svn'")
    show_features(page, "svm")
    expect(page.locator(".info .title")).to_contain_text("Separatrix: svm")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#features td:first-child")).to_have_text(IRIS_FEATURES)
    expect(page.locator("#features summary")).to_contain_text("4 features")
    expect(page.locator("#features")).to_contain_text("Training had 4.3 to 7.9")
    predict = Operation(page, "predict_classes")
    predict.examples.select_option("With reasons")
    expect(predict.body).to_have_value(re.compile("explain"))
    reply = predict.execute()
    assert reply["model"] == "svm"
    assert all(each["effect"] for each in reply["explanations"][0]["contributions"])
    forget(page, "status of 404")


def test_a_file_that_is_taken_out_or_changed_gets_a_message(page, server, tmp_path):
    table = tmp_path / "changing.csv"
    table.write_text("5.1,3.5,1.4,0.2\n")
    page.goto(f"{server.url}/docs")
    predict = Operation(page, "predict_classes").choose(FORM)
    file = predict.field("file")
    file.set_input_files(table)
    file.set_input_files([])
    assert "a table" in predict.execute(422)["error"]

    file.set_input_files(table)
    assert predict.execute()["predictions"] == ["setosa"]
    table.write_text("")
    predict.press("Execute")
    expect(predict.response).to_contain_text("changed on disk since it was chosen")
    expect(file).to_have_value("")

    table.write_text("6.7,3.3,5.7,2.5\n5.1,3.5,1.4,0.2\n")
    file.set_input_files(table)
    assert predict.execute()["predictions"] == ["virginica", "setosa"]
    forget(page, "status of 422|ERR_UPLOAD_FILE_CHANGED")


@pytest.mark.exhaustive
def test_each_request_type_starts_from_its_own_example(page, server):
    page.goto(f"{server.url}/docs")
    predict = Operation(page, "predict_classes")
    example = json.dumps({"features": SETOSA}, indent=2)
    for detour in (CSV, FORM):
        predict.body.fill("edited")
        predict.choose(detour).choose(JSON)
        expect(predict.body).to_have_value(example)
    predict.body.fill("edited")
    predict.press("Reset")
    expect(predict.body).to_have_value(example)
    assert predict.execute()["predictions"] == ["setosa"]
    assert predict.choose(FORM).choose(CSV).execute()["predictions"] == ["virginica"]
    predict.block.get_by_label("Media Type").first.select_option(CSV)
    assert "virginica" in predict.send().text().splitlines()[1]
    train = Operation(page, "train").choose(FORM).choose(JSON)
    expect(train.body).to_have_value("{}")
    expect(train.examples).to_have_value("Both models on Iris")


@pytest.mark.exhaustive
def test_a_link_opens_its_route_and_schemas_show_what_they_refer_to(page, server):
    page.goto(f"{server.url}/docs#/Releases/release")
    release = Operation(page, "release", is_open=True)
    expect(release.block.get_by_placeholder("name", exact=True)).to_have_value("")
    body = release.block.locator(".opblock-section-request-body")
    body.get_by_role("tab", name="Schema").click()
    body.get_by_role("button", name="Expand all").last.click()  # That of `canary`.
    expect(body).to_contain_text("percent")


@pytest.mark.exhaustive
def test_the_upload_form_trains_and_predicts(page, server, tmp_path):
    (table := tmp_path / "by-swagger.csv").write_bytes(to_csv(customers()))
    page.goto(f"{server.url}/docs")
    train = Operation(page, "train").choose(FORM)
    expect(train.block.locator("tr[data-property-name]").nth(0)).to_contain_text("file")
    expect(train.block.locator("tr[data-property-name]").nth(1)).to_contain_text("target")
    assert train.gap_to_execute() < 450

    train.field("file").set_input_files(table)
    train.press("Reset")
    expect(train.field("file")).to_have_value("")
    assert "choose a file" in train.execute(422)["error"]

    train.field("file").set_input_files(table)
    train.field("target").fill("churn")
    train.field("algorithm").select_option("softmax")
    train.more.click()
    train.field("seed").fill("7")
    expect(train.more).to_have_text("More options (set: seed)")
    assert train.gap_to_execute() < 900
    train.more.click()
    expect(train.field("seed")).to_be_hidden()
    # On a busy machine the job can outlast the wait.
    job = f"/jobs/{train.reply_to_execute().json()['id']}"
    (version,) = server.job_when(job, lambda job: job["finished_at"])["models"]
    assert (version["name"], version["algorithm"], version["seed"]) == ("by-swagger", "softmax", 7)
    assert train.block.locator(".curl-command").inner_text().count("-F") == 4

    predict = Operation(page, "predict_classes").choose(FORM)
    predict.field("file").set_input_files(table)
    box = predict.block.get_by_placeholder("model", exact=True)
    expect(box).to_have_count(1)
    box.fill("by-swagger")
    expect(box).to_have_value("by-swagger")
    predict.more.click()
    predict.block.get_by_placeholder("top_k", exact=True).fill("2")
    expect(predict.more).to_have_text("More options (set: top_k)")
    assert len(predict.execute()["top"]) == len(customers())
    forget(page, "status of 422")


@pytest.mark.exhaustive
def test_authorize_explains_the_keys_and_brings_in_a_models_features(page, keyed):
    page.goto(f"{keyed.url}/docs?model=svm")
    expect(page.get_by_role("alert")).to_contain_text("no key was sent")
    refused = Operation(page, "predict_classes")
    refused.execute(401)
    expect(refused.response).not_to_contain_text("Undocumented")

    page.locator(".auth-wrapper .authorize").click()
    scheme = authorize(page, "mistyped", box=1)
    expect(scheme).to_contain_text(re.compile("One box is enough.*ADMIN_KEY.*PREDICT_KEY"))
    expect(page.get_by_role("alert")).to_contain_text("the key is wrong")
    scheme.get_by_role("button", name="Remove authorization").click()
    authorize(page, ADMIN_KEY, box=0)
    expect(page.locator(".info .title")).to_contain_text("Separatrix: svm")
    expect(page.get_by_role("alert")).to_be_hidden()
    predict = Operation(page, "predict_classes", is_open=True)
    expect(predict.body).to_have_value(re.compile("sepal_length"))
    assert predict.execute()["model"] == "svm"
    forget(page, "status of 401|deep link whitespace")


@pytest.mark.exhaustive
def test_the_form_fits_a_phone_with_a_dark_theme(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/docs")
    train = Operation(page, "train")
    expect(train.choose(FORM).field("file")).to_be_visible()
    assert train.field("target").bounding_box()["width"] > 390 / 2
    train.more.click()
    assert train.field("seed").bounding_box()["width"] > 390 / 2
    Operation(page, "get_version", tag="Models").execute()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


@pytest.mark.exhaustive
def test_a_served_file_shows_its_features_once_the_key_is_given(page, server, churn, tmp_path):
    file = tmp_path / "served.zip"
    file.write_bytes(server.get(f"/models/{churn['name']}/versions/1/artifact").content)
    command = [*COMMAND, "serve", "--model", file]
    with Server(tmp_path / "unused", command, predict_key=PREDICT_KEY) as served:
        page.goto(f"{served.url}/docs")
        expect(page.get_by_role("alert")).to_contain_text("Press Authorize")
        page.locator(".auth-wrapper .authorize").click()
        authorize(page, PREDICT_KEY, box=1)
        expect(page.locator(".info .title")).to_contain_text("Separatrix: served")
        expect(page.locator("#features")).to_contain_text("spend")
        expect(page.locator("nav")).to_be_hidden()
        assert Operation(page, "predict_classes").execute()["model"] == "served"

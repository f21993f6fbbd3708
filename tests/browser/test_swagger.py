import json
import re

import pytest
from playwright.sync_api import expect

from tests.harness import ADMIN_KEY, SETOSA
from tests.samples import customers, to_csv

JSON, CSV, FORM = "application/json", "text/csv", "multipart/form-data"
IRIS_FEATURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


class Operation:
    """One route on the page, opened and ready to try."""

    def __init__(self, page, name, is_open=False):
        self.page, self.block = page, page.locator(f".opblock[id$='-{name}']")
        if not is_open:
            self.block.locator(".opblock-summary-control").click()
        self.press("Try it out")
        self.body = self.block.locator("textarea.body-param__text")
        self.examples = self.block.locator(".opblock-section-request-body .examples-select select")
        self.response = self.block.locator(".live-responses-table .response")

    def press(self, button):
        self.block.locator("button", has_text=button).click()

    def choose(self, media_type):
        self.block.get_by_label("Request content type").select_option(media_type)
        return self

    def field(self, name):
        return self.block.locator(f"tr[data-property-name={name}] :is(input, select)").first

    def execute(self, status=200):
        with self.page.expect_response(re.compile("")) as waiting:
            self.press("Execute")
        assert waiting.value.status == status, waiting.value.text()
        expect(self.response.locator(".response-col_status")).to_have_text(str(status))
        return waiting.value.json()


def authorize(page, key, box):
    scheme = page.locator(".auth-container").nth(box)
    scheme.get_by_role("textbox").fill(key)
    scheme.locator("button.authorize").click()
    return scheme


def forget(page, expected):
    """Chromium logs a refused request as an error, and Swagger a link to a name with a `_`."""
    page.faults[:] = [fault for fault in page.faults if not re.search(expected, str(fault))]


def test_predict_names_its_features_and_links_work_behind_a_prefix(page, server, behind_prefix):
    url = behind_prefix(server)
    page.goto(f"{url}/docs")
    predict = Operation(page, "predict_classes")
    expect(predict.block).to_contain_text(re.compile(".*".join([*IRIS_FEATURES, "centimetres"])))
    assert predict.execute()["predictions"] == ["setosa"]
    Operation(page, "get_version").execute()
    for name, path in {"/docs?model=NAME": "docs?model=NAME", "Open the console": "ui/"}.items():
        assert page.get_by_role("link", name=name).evaluate("a => a.href") == f"{url}/{path}"
    page.get_by_label("Model", exact=True).fill("svm")
    page.get_by_role("button", name="Show its features").click()
    expect(page.locator(".info .title")).to_contain_text("Separatrix: svm")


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
    train = Operation(page, "train").choose(FORM).choose(JSON)
    expect(train.body).to_have_value("{}")
    expect(train.examples).to_have_value("Both models on Iris")


@pytest.mark.exhaustive
def test_the_upload_form_trains_and_predicts(page, server, tmp_path):
    (table := tmp_path / "by-swagger.csv").write_bytes(to_csv(customers()))
    page.goto(f"{server.url}/docs")
    train = Operation(page, "train").choose(FORM)
    expect(train.block.locator("tr[data-property-name]").nth(0)).to_contain_text("file")
    expect(train.block.locator("tr[data-property-name]").nth(1)).to_contain_text("target")

    train.field("file").set_input_files(table)
    train.press("Reset")
    expect(train.field("file")).to_have_value("")
    assert "choose a file" in train.execute(422)["error"]

    train.field("file").set_input_files(table)
    train.field("target").fill("churn")
    train.field("algorithm").select_option("softmax")
    (version,) = train.execute()["models"]
    assert (version["name"], version["algorithm"]) == ("by-swagger", "softmax")
    assert train.block.locator(".curl-command").inner_text().count("-F") == 3

    predict = Operation(page, "predict_classes").choose(FORM)
    predict.field("file").set_input_files(table)
    box = predict.block.get_by_placeholder("model", exact=True)
    expect(box).to_have_count(1)
    box.fill("by-swagger")
    expect(box).to_have_value("by-swagger")
    assert len(predict.execute()["predictions"]) == len(customers())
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
def test_the_csv_examples_work_on_a_phone_with_a_dark_theme(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/docs")
    train = Operation(page, "train")
    expect(train.choose(FORM).field("file")).to_be_visible()
    assert train.field("target").bounding_box()["width"] > 390 / 2
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("html")).to_have_css("color-scheme", "dark")

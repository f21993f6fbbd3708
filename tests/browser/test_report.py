"""A model's report in a browser, from the service and from a file."""

import pytest
from playwright.sync_api import expect

from tests.samples import MARKUP, customers, marked_up, to_csv

PAPER = 688  # A4 between the report's margins, in pixels.


@pytest.fixture(scope="module")
def report_url(server):
    options = {"algorithm": "softmax", "test_size": 0.25, "segments": MARKUP + "plan"}
    options["target"] = MARKUP + "churn"
    version = server.train_on(to_csv(marked_up(customers())), "marked-up-report.csv", **options)
    return f"{server.url}/models/marked-up-report/versions/{version['version']}/report"


@pytest.mark.parametrize("saved", [False, True])
def test_it_is_styled_asks_for_nothing_and_fits_a_phone_and_a_page(
    browser, server, report_url, saved, tmp_path
):
    url = report_url
    if saved:
        (path := tmp_path / "report.html").write_bytes(server.get(url).content)
        url = path.as_uri()
    with browser.new_context(viewport={"width": 360, "height": 700}) as context:
        page, requests, complaints = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda note: complaints.append(note.text))
        page.goto(url)
        expect(page.locator("figcaption", has_text=MARKUP + "spend")).to_be_visible()
        expect(page.locator("polyline.line").first).to_have_css("stroke-width", "2px")
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.emulate_media(media="print")
        page.set_viewport_size({"width": PAPER, "height": 1000})
        assert page.evaluate("document.documentElement.scrollWidth") == PAPER
    assert (requests, complaints) == ([url], [])

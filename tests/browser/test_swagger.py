from playwright.sync_api import expect

from tests.harness import ok


def try_it_out(page, operation, media_type=None):
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    if media_type:
        block.get_by_label("Request content type").select_option(media_type)
    block.get_by_role("button", name="Execute").click()
    return block.locator(".live-responses-table .response")


def test_a_prediction_through_swagger_behind_a_prefix(page, server, behind_prefix):
    page.goto(f"{behind_prefix(server)}/docs")
    response = try_it_out(page, "predict_classes")
    expect(response.locator(".response-col_status")).to_have_text("200")
    expect(response).to_contain_text("setosa")
    expect(try_it_out(page, "get_version").locator(".response-col_status")).to_have_text("200")


def test_the_csv_examples_work_in_swagger(page, start_server):
    page.goto(f"{start_server().url}/docs")
    for operation in ("predict_classes", "upload_dataset", "train"):
        status = try_it_out(page, operation, "text/csv").locator(".response-col_status")
        expect(status).to_have_text("200")


def test_authorize_sends_the_key(page, start_server):
    page.goto(f"{start_server(admin_key='admin-secret').url}/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    scheme = page.locator(".auth-container").first
    scheme.get_by_role("textbox").fill("admin-secret")
    scheme.locator("button.authorize").click()
    scheme.get_by_role("button", name="Close").click()
    expect(try_it_out(page, "get_version").locator(".response-col_status")).to_have_text("200")


def test_every_example_in_the_schema_succeeds_as_it_stands(start_server):
    server, tried = start_server(), 0
    for path, operations in ok(server.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            in_path = [p for p in operation.get("parameters", []) if p["in"] == "path"]
            if not all("examples" in parameter for parameter in in_path):
                continue
            values = {p["name"]: next(iter(p["examples"].values()))["value"] for p in in_path}
            content = operation.get("requestBody", {}).get("content", {})
            examples = content.get("application/json", {}).get("examples", {})
            for body in [e["value"] for e in examples.values()] if content else [None]:
                reply = server.request(method, path.format(**values), json=body)
                assert reply.is_success, (method, path, body, reply.text)
                tried += 1
    assert tried > 10

import http.server
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import ok
from tests.samples import customers, to_csv, without

PREFIX = "/ml/classify"
# In milliseconds. A busy machine can use up Playwright's own 5 seconds, and only a failure waits.
TIMEOUT = 120_000
expect.set_options(timeout=TIMEOUT)
# Cheaper than a route, which would stop each of a page's sixty requests on its way.
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Proxy(http.server.ThreadingHTTPServer):
    # The default of 5 is fewer connections than a browser opens at once.
    request_queue_size = 128


# Not the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="package")
def browser():
    # The headless shell comes first, since it draws no window around each test's page.
    programs = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, programs)), None)
    if path is None:
        pytest.skip("install Chromium to run the browser tests")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[ONLY_LOOPBACK])


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, or a request to any other host."""
    with browser.new_context() as context:
        context.set_default_timeout(TIMEOUT)
        page, faults = context.new_page(), []

        def on_failure(request):
            if "://127.0.0.1:" not in request.url:
                faults.append(request.url)

        context.on("requestfailed", on_failure)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: note.type == "error" and faults.append(note.text))
        page.faults = faults
        yield page
        assert faults == []


@pytest.fixture(scope="session")
def churn(server):
    """A small model of two classes, with a recipe to forget. Tests that change it use `copy_of`."""
    table = to_csv(without(customers(), "joined", "comment"))
    recipe = {"params": '{"kernel": "linear"}', "scaling": "minmax", "threshold": "0.3"}
    return server.train_on(
        table, "browser-churn.csv", target="churn", missing_values="n/k", ignore="region", **recipe
    )


@pytest.fixture
def copy_of(server, request):
    """Makes a model of the test's own, with a version for each named model. The last is live."""
    name = request.node.originalname.removeprefix("test_")[:60]

    def copy(*sources):
        for source in sources:
            exported = server.get(f"/models/{source}/versions/1/artifact").content
            ok(server.post(f"/models/{name}/versions?promote=true", content=exported))
        return name

    return copy


@pytest.fixture
def visit(page, server):
    """Opens an address of the console, such as `models/svm/try`."""
    return lambda address: page.goto(f"{server.url}/ui/#/{address}")


@pytest.fixture
def behind_prefix():
    """Puts a server behind a proxy that strips a path prefix, and gives the outer URL."""
    proxies = []

    def proxy_to(server):
        class Handler(http.server.BaseHTTPRequestHandler):
            def forward(self):
                if not self.path.startswith(PREFIX):
                    return self.send_error(404)
                reply = server.request(
                    self.command,
                    self.path.removeprefix(PREFIX),
                    headers=self.headers.items(),
                    content=self.rfile.read(int(self.headers["Content-Length"] or 0)),
                )
                self.send_response_only(reply.status_code)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(reply.content)

            do_GET = do_POST = do_PUT = do_DELETE = forward

        proxy = Proxy(("127.0.0.1", 0), Handler)
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        proxies.append(proxy)
        return f"http://127.0.0.1:{proxy.server_port}{PREFIX}"

    yield proxy_to
    for proxy in proxies:
        proxy.shutdown()
        proxy.server_close()

"""How the console's files are served, and the part of the API that exists for it."""

import os

from separatrix.app.api.routes.pages import ContentTaggedFiles
from tests.harness import SETOSA, ok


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

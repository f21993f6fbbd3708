"""No example on Iris is stopped by the gate, the first time or the second."""

import json
import re
from pathlib import Path

import pytest

from tests.harness import ok

ROOT = Path(__file__).parents[2]


@pytest.mark.exhaustive
def test_each_iris_example_of_the_docs_and_swagger_ends_in_service(start_server):
    server = start_server()
    text = "".join(
        page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    )
    written = map(json.loads, re.findall(r"/train -d '(.*?)'", text, re.DOTALL))
    content = ok(server.get("/openapi.json"))["paths"]["/train"]["post"]["requestBody"]["content"]
    offered = [each["value"] for each in content["application/json"]["examples"].values()]
    bodies = {json.dumps(body, sort_keys=True): body for body in [*offered, *written]}.values()
    # The others need a table of the reader's, or take a minute.
    on_iris = [b for b in bodies if not {"dataset", "wait"} & b.keys()]
    assert len(on_iris) >= 6
    for body in on_iris * 2:
        versions = server.job_from(server.post("/train", json=body))["models"]
        assert {each["release"]["live"] for each in versions} == {True}, body
    assert server.version_from(server.post("/models/svm/retrain"))["live"]
    exported = server.get("/models/svm/versions/1/artifact").content
    assert ok(server.post("/models/svm/versions", content=exported))["live"]

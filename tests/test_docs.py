"""The docs: their links lead somewhere, the reference is whole, and their examples run."""

import json
import os
import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from typer.main import get_command

from separatrix.app.inference.request import PredictOptions
from separatrix.app.settings import Settings
from separatrix.cli import cli
from separatrix.schemas.requests import RetrainRequest, TrainRequest
from tests.harness import COMMAND, environment

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links(page):
    """Each file in the repository that a page links to, with the anchor or an empty string."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(DOCS.rglob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def listed_in(*pages):
    """The first word of all that stands in code style in the first column of the pages' tables."""
    text = "".join(prose(DOCS / "reference" / page) for page in pages)
    cells = " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))
    return {each.split()[0] for each in re.findall(r"`(.*?)`", cells)}


def test_the_reference_lists_every_option():
    options = {
        *TrainRequest.model_fields,
        *RetrainRequest.model_fields,
        *PredictOptions.model_fields,
    }
    assert options - listed_in("options.md", "files.md") == set()


def test_the_reference_lists_every_setting():
    assert listed_in("settings.md") == {name.upper() for name in Settings.model_fields}


def test_the_reference_lists_every_command():
    assert get_command(cli).commands.keys() - listed_in("commands.md") == set()


def agrees(shown, actual):
    """Whether a reply is as a page shows it: with two decimals, and perhaps fewer fields."""
    match shown:
        case dict():
            return all(key in actual and agrees(value, actual[key]) for key, value in shown.items())
        case list():
            return len(shown) == len(actual) and all(map(agrees, shown, actual))
        case float():
            return actual == pytest.approx(shown, abs=0.01)
    return shown == actual


def test_iris_gets_the_replies_that_the_readme_shows(start_server):
    server = start_server()
    readme = (ROOT / "README.md").read_text("utf-8")
    calls = re.findall(r"^\$ curl localhost:8000(\S+) -d '(.*)'\n(.*)", readme, re.MULTILINE)
    assert [path for path, _, _ in calls] == ["/predict", "/predict_proba", "/train"]
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # As curl sends it.
    for path, body, shown in calls:
        reply = server.post(path, content=body, headers=form)
        actual = server.job_from(reply) if path == "/train" else reply.json()
        assert agrees(json.loads(shown), actual), actual


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_every_example_of_the_guides_and_the_reference_runs(start_server, tmp_path):
    """A block that starts with "# Needs" says what it needs, such as Docker, and is passed over."""
    server = start_server()
    (tmp_path / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\n")
    path = f"{Path(COMMAND[0]).parent}{os.pathsep}{os.environ['PATH']}"
    variables = environment(url=server.url)
    variables |= {"PATH": path, "CURL_HOME": str(tmp_path), "no_proxy": "*"}

    def run(program, code):
        code = code.replace("localhost:8000", server.url.removeprefix("http://"))
        done = subprocess.run(
            [*program, code], env=variables, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr}"
        return done.stdout

    first = DOCS / "guides/training.md"  # It makes the files and the model that the others use.
    for page in sorted(DOCS.glob("*/*.md"), key=lambda page: (page != first, page)):
        blocks = BLOCK.findall(page.read_text("utf-8"))
        blocks = [(language, code) for language, code in blocks if not code.startswith("# Needs")]
        for (language, code), (following, shown) in pairwise([*blocks, ("", "")]):
            if language == "sh":
                printed = run(["sh", "-ec"], code)
                if following == "json":
                    assert agrees(json.loads(shown), json.loads(printed)), f"{code}\n{printed}"
        if script := "".join(code for language, code in blocks if language == "python"):
            run(["python", "-c"], script)

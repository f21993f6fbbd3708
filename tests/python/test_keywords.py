"""Whatever mirrors the recipe or a route's options has all of them, and no others."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import separatrix
from separatrix.app.api.routes.evaluate import CompareRequest, EvaluateRequest
from separatrix.app.api.routes.predict import PredictTableRequest
from separatrix.models.recipe import CutOptions, Recipe, Trait, options_with
from separatrix.models.tables.options import ReadOptions
from separatrix.schemas import keywords
from separatrix.schemas.requests import RetrainRequest, TrainRequest
from tests.harness import COMMAND

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("typed", "options", "left_out"),
    [
        (keywords.ReadKeywords, ReadOptions, set()),
        (keywords.ThresholdKeywords, CutOptions, set()),
        (keywords.RecipeKeywords, Recipe, options_with(Trait.SERVICE)),
        (keywords.TrainKeywords, TrainRequest, {"wait"}),
        (keywords.RetrainKeywords, RetrainRequest, {"wait"}),
        (keywords.ScoreKeywords, PredictTableRequest, {"all_warnings", "first_row"}),
        (keywords.EvaluateKeywords, EvaluateRequest, {"model", "decision"}),
        (keywords.CompareKeywords, CompareRequest, {"decision"}),
    ],
)
def test_keywords_are_the_options_of_their_route(typed, options, left_out):
    assert typed.__annotations__.keys() == options.model_fields.keys() - left_out


def test_every_option_has_a_flag_and_is_in_the_docstring():
    shown = subprocess.run([*COMMAND, "retrain", "--help"], capture_output=True, text=True).stdout
    flags = {flag.replace("-", "_") for flag in re.findall(r"^  --([\w-]+)", shown, re.MULTILINE)}
    assert flags >= RetrainRequest.model_fields.keys() - {"name", "wait"}
    assert "min_recall: Choose the highest threshold" in separatrix.train.__doc__
    assert "append: Add the table's rows" in separatrix.Client.retrain.__doc__


PROGRAM = """
import polars, separatrix
from models import Customer

frame, client = polars.DataFrame(), separatrix.Client()
model = separatrix.train(frame, target="y", ignore=("a", 2), min_recall=0.9)
labels: polars.Series = model.predict(frame, missing="fill")
table: polars.DataFrame = client.predict_proba(frame, model="churn")
rows: list[list[float] | None] = model.predict_proba([Customer().row])
live: bool = client.train("churn.csv", model="churn", promote="if_better").live
separatrix.train(frame, min_recal=0.9)  # wrong
separatrix.train(frame, algorithm="forest")  # wrong
separatrix.train(frame, holdout="later")  # wrong
client.retrain("churn", min_recal=0.9)  # wrong
model.predict(frame, mising="fill")  # wrong
count: int = model.predict(frame)  # wrong
client.version("churn").metrics.acuracy  # wrong
"""


@pytest.mark.exhaustive
def test_a_type_checker_finds_each_slip_beside_a_projects_own_models(tmp_path):
    (tmp_path / "models.py").write_text("class Customer:\n    row = [1.0]\n")
    (tmp_path / "program.py").write_text(PROGRAM)
    (site := tmp_path / "site").mkdir()
    (site / "separatrix").symlink_to(ROOT / "separatrix")
    command, variables = [sys.executable, "-m", "mypy", "program.py"], {"PYTHONPATH": str(site)}
    found = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    ).stdout
    lines = {int(line) for line in re.findall(r"^program.py:(\d+): error", found, re.MULTILINE)}
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert lines == wrong, found
    assert 'did you mean "min_recall"' in found

"""A model's report, and the checksum that it shows."""

import hashlib
import io
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import separatrix
from separatrix.report.charts import Axis
from tests.samples import MARKUP, columns, customers, marked_up, messages, to_csv, without

pytestmark = pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = {"algorithm": "softmax", "test_size": 0.25}


class Report(HTMLParser):
    """Its tags, and each section's text with a | after every cell."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._text = set(), ""
        self.feed(html)
        self.sections = dict(part.split("\n", 1) for part in self._text.split("\f")[1:])

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self._text += "\f" * (name == "h2")

    def handle_endtag(self, name):
        self._text += {"h2": "\n", "td": "|", "th": "|"}.get(name, "")

    def handle_data(self, text):
        self._text += text


def sections_of(model):
    return Report(model.to_html()).sections


@pytest.fixture(scope="module")
def frame():
    records = without(customers(), "comment", "joined")
    return pd.read_csv(io.BytesIO(to_csv(records)), keep_default_na=False, na_values=[""])


def test_it_says_how_the_model_was_made_and_how_it_did(frame, tmp_path):
    frame = frame.assign(exposure=1 + frame.index % 3)
    options = {"weight": "exposure", "increasing": ["spend"], "min_recall": 0.8, **QUICK}
    model = separatrix.train(frame, target="churn", **options)
    model.save(tmp_path / "saved.zip")
    assert separatrix.load(tmp_path / "saved.zip").to_html() == model.to_html()

    found, card, metrics = sections_of(model), model.card, model.card.metrics
    low, high = metrics.intervals["roc_auc"]
    first_bin = metrics.calibration[0]
    plan = next(curve for curve in model.effects().curves if curve.feature == "plan")
    expected = {
        "Data": separatrix.checksum(frame),
        "Columns": "customer_id|an identifier|shop|constant|",
        "Recipe": "min_recall|0.8|",
        "Weights": "By the column exposure",
        "Constraints": "spend|A higher value never lowers the probability of yes",
        "Validation": "holdout of 25%|Rows scored|60|",
        "Scores": f"ROC AUC|{metrics.roc_auc:.3f}|{low:.3f} to {high:.3f}|",
        "Threshold": f"yes, from a probability of {card.threshold:.4g}|Set by|min_recall=0.8|",
        "Calibration": f"{first_bin.predicted:.1%}|{first_bin.observed:.1%}|{first_bin.rows}|",
        "Effects": f"{plan.values[1]}|{plan.effects[0][1]:+z.2f}|",
        "Software": f"python|{sys.version.split()[0]}|numpy|{np.__version__}|",
    }
    for title, text in expected.items():
        assert text in found[title]


def test_a_segment_is_starred_where_it_differs_by_more_than_chance(frame):
    frame = frame.assign(band=np.where(frame["spend"] > 70, "high", "low"))
    options = {"algorithm": "softmax", "segments": ["band"], "ignore": ["band"]}
    model = separatrix.train(frame, target="churn", **options)
    (breakdown,), found = model.card.metrics.segments, sections_of(model)["Segments"]
    for each in breakdown.values:
        assert re.search(rf"{each.value}\|{each.rows}\|\*?{each.score:.3f}\|", found)
        assert f"|{each.actual_rate:.1%}|*{each.positive_rate:.1%}|" in found
    assert found.count("|*") == sum(len(each.differs) for each in breakdown.values)


def test_a_constraint_that_fights_the_data_is_marked(frame):
    found = sections_of(separatrix.train(frame, target="churn", decreasing=["spend"], **QUICK))
    assert (
        "never raises the probability of yes. The data goes against this." in found["Constraints"]
    )


def test_it_names_a_durations_unit_and_the_numbers_that_no_constraint_covers(frame):
    frame = frame.assign(
        overdue=pd.to_timedelta(frame.index % 20, "D"), churn=(frame["churn"] == "yes") * 1.0
    )
    options = {"positive": 1.0, "increasing": ["overdue"], "missing_values": ["-999", "?"]}
    found = sections_of(separatrix.train(frame, target="churn", **options, **QUICK))
    assert "0 to 1,641,600 seconds" in found["Columns"]
    assert "never lowers the probability of 1." in found["Constraints"]
    assert "a gap, which -999 also stands for." in found["Constraints"]


def test_a_checksum_is_of_the_file_or_of_the_cells_in_any_library(frame, tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(content := to_csv(customers(40)))
    from_file = sections_of(separatrix.train(path, target="churn", **QUICK))["Data"]
    assert hashlib.sha256(content).hexdigest() == separatrix.checksum(content)
    assert separatrix.checksum(content) in from_file

    categories = pd.CategoricalDtype(["yearly", "unused", "monthly"])
    alike = pl.from_pandas(frame), frame.astype({"plan": categories}), frame.to_dict("records")
    assert {separatrix.checksum(each) for each in alike} == {separatrix.checksum(frame)}
    others = [
        frame,
        frame[::-1],
        frame.fillna({"age": 0}),
        frame.replace({"EU": "eu"}),
        frame.rename(columns={"age": "years"}),
        frame.assign(spend=frame["spend"].mask(frame.index == 7, 1e-9)),
    ]
    assert len(set(map(separatrix.checksum, others))) == len(others)


def test_what_a_table_says_stays_text():
    options = {"segments": [MARKUP + "plan"], "increasing": [MARKUP + "spend"], **QUICK}
    model = separatrix.train(
        marked_up([*customers(), {**customers(1)[0], "churn": None}]),
        target=MARKUP + "churn",
        **options,
    )
    html = model.to_html(MARKUP + "\u202e\x1b\u00e9")
    report = Report(html)
    assert not report.tags & {"script", "img"}
    assert html.isascii()
    assert r"\u202e\x1b&#233;</h1>" in html
    with_names = report.sections.keys() - {"Release", "Weights", "Validation", "Software"}
    assert {title for title, text in report.sections.items() if "<script>" in text} == with_names


def test_a_text_shows_its_words_and_a_sparse_table_its_columns():
    texts, topics = messages(120)
    found = sections_of(separatrix.train(columns(note=texts, y=topics), **QUICK))
    assert re.search(r"\|refund\|(refund|returned|chargeback), ", found["Effects"])
    lines = (f"{row % 2} {1 + row % 2}:1 {3 + row * 20}:1" for row in range(200))
    found = sections_of(separatrix.train("\n".join(lines).encode(), **QUICK))
    assert re.search(r"\|0\|x1\b.*\|1\|x2\b", found["Effects"])


def test_many_classes_show_their_commonest_mistakes_and_a_few_curves():
    labels = np.arange(600) % 30
    x = np.where(labels == 7, 8, labels) + np.random.default_rng(0).normal(size=600) / 50
    model = separatrix.train(columns(x=x, y=[f"c{n}" for n in labels]), **QUICK)
    matrix, found = np.array(model.card.metrics.confusion_matrix), sections_of(model)
    np.fill_diagonal(matrix, 0)
    true, said = (model.card.classes[i] for i in divmod(matrix.argmax(), 30))
    assert f"True|Predicted|Rows|{true}|{said}|{matrix.max()}|" in found["Scores"]
    assert "the 4 commonest classes" in found["Effects"]


def test_a_model_with_no_probabilities_says_so(frame):
    options = {"algorithm": "svm", "params": {"probability": False}, "test_size": 0.25}
    found = sections_of(separatrix.train(frame, target="churn", **options))
    assert found["Calibration"] == "The model gives no probabilities."
    assert "the decision value of yes" in found["Effects"]


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_an_earlier_format_says_what_it_did_not_record(stored):
    models = list(map(separatrix.load, (FIXTURES / stored / "blobs").glob("*.zip")))
    assert len(models) > 5
    for model in models:
        found = sections_of(model)
        assert found["Software"].startswith("Not recorded")
        assert model.card.origin.sha256 in found["Data"]
        assert f"Accuracy|{model.card.metrics.accuracy:.3f}|" in found["Scores"]
        for title in ("Recipe", "Scores"):
            assert ("not recorded" in found[title]) == (stored == "format-1")


@pytest.mark.parametrize(
    "values",
    [(0, 1), (0, 0), (-3, 1e-3), (1e9, 1e9 + 1), (-1.7e308, 1.7e308), (0, 5e-324), (1e308,)],
)
def test_an_axis_has_a_few_ticks_whatever_it_spans(values):
    axis = Axis.spanning(values)
    places = [axis.place(tick, 0, 100) for tick in axis.ticks()]
    assert 2 <= len(set(places)) == len(places) <= 6
    assert all(0 <= place <= 100 for place in [*places, *(axis.place(v, 0, 100) for v in values)])

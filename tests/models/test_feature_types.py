"""Durations, choices, spellings and emoji, and what every feature type must do."""

import io
import json
import pickle
import time
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from separatrix import train_model
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.inspection import effects_of, parameters_of, row_schema
from separatrix.models.errors import InvalidInputError
from tests.models.tables import warnings_of
from tests.samples import columns

QUICK = {"algorithm": "softmax", "test_size": 0.3}
RNG = np.random.default_rng(0)
ROWS = 300
SECONDS = RNG.integers(60, 200_000, size=ROWS)
CHANNELS = np.array(["Email", "Chat", "Phone", "Post", "Web shop", "App"])
TICKS = RNG.random((ROWS, len(CHANNELS))) < 0.4
ANSWERS = [", ".join(CHANNELS[row]) for row in TICKS]
WORDS = ["the", "box", "came", "today", "my", "order", "at", "home", "and", "opened"]
SENTENCES = [" ".join(RNG.choice(WORDS, 12)) for _ in range(ROWS)]


def parquet(**named):
    pq.write_table(pa.table(named), file := io.BytesIO())
    return file.getvalue()


def waits(unit):
    return pa.array(SECONDS, pa.duration("s")).cast(pa.duration(unit))


@pytest.fixture(scope="module")
def every_kind():
    table = columns(
        amount=RNG.normal(size=ROWS).round(2),
        wait=[f"PT{n}S" for n in SECONDS],
        plan=RNG.choice(["basic", "full"], ROWS),
        channels=ANSWERS,
        note=SENTENCES,
        day=np.datetime64("2024-01-01") + RNG.integers(400, size=ROWS),
        y=TICKS[:, 0],
    )
    return train_model(table, text="note", dates="day", **QUICK)


def test_every_kind_is_saved_described_and_explained(every_kind, tmp_path):
    every_kind.save(tmp_path / "model.zip")
    model = Predictor.load(tmp_path / "model.zip")
    kinds = [feature.kind for feature in model.card.features]
    assert kinds == ["number", "duration", "category", "choices", "text", "date"]
    schema = row_schema(model)
    assert schema["required"] == model.rows.names
    prediction = model.predict(schema["examples"], explain=9)
    assert prediction.warnings == []
    expected = every_kind.predict(schema["examples"]).probabilities
    np.testing.assert_array_equal(prediction.probabilities, expected)
    assert len(prediction.explanations[0]["contributions"]) == len(kinds)
    assert {curve.feature for curve in effects_of(model).curves} == {"amount", "wait", "plan"}
    assert pickle.loads(pickle.dumps(model.card)) == model.card


def test_a_duration_is_the_same_in_any_unit_or_spelling():
    model = train_model(parquet(wait=waits("ns"), y=SECONDS > 90_000), **QUICK)
    assert model.card.metrics.accuracy > 0.95
    deltas = [timedelta(seconds=int(n)) for n in SECONDS]
    for given in (
        *(parquet(wait=waits(unit)) for unit in ("s", "us")),
        columns(wait=[f"{n // 3600}h {n % 3600}s" for n in SECONDS]),
        columns(wait=SECONDS),
        *([[spell(each)] for each in deltas] for spell in (str, timedelta.total_seconds)),
        [{"wait": each} for each in deltas],
        [[np.timedelta64(each, "us").astype("m8[ns]")] for each in deltas],
    ):
        np.testing.assert_array_equal(model.predict(given).batch.raw[:, 0], SECONDS)
    for given in [["soon"]], [[True]], columns(wait=["soon", "1h"]):
        with pytest.raises(InvalidInputError, match="wait must be a duration"):
            model.predict(given)


@pytest.mark.parametrize(
    "spell", [json.dumps, str, lambda row: str(np.array(row)), lambda row: f"{{{','.join(row)}}}"]
)
def test_a_list_in_a_cell_counts_item_by_item(spell):
    lists = [CHANNELS[row].tolist() for row in TICKS]
    model = train_model(columns(channels=list(map(spell, lists)), y=TICKS[:, 0]), **QUICK)
    assert model.card.features[0].terms == sorted(CHANNELS)
    cells = [["Chat", "Email"], "Chat, Email", '["Email", "Chat"]', ["Web shop"], []]
    prediction = model.predict([{"channels": cell} for cell in cells], explain=1)
    assert (prediction.indices.tolist(), prediction.warnings) == ([1, 1, 1, 0, 0], [])
    assert prediction.explanations[0]["contributions"][0]["words"][0]["word"] == "Email"


def test_a_list_of_another_length_fails_alone_and_is_never_filled():
    lists = RNG.normal(size=(ROWS, 3)).round(2)
    model = train_model(parquet(point=lists.tolist(), y=lists[:, 0] > 0), **QUICK)
    rows = [{"point": [1, 2, 3]}, {"point": [1, 2]}]
    errors = model.predict(rows, missing="fill", on_error="report").errors
    assert errors == [None, "row 2: 'point' has a list of 2 numbers, and had 3 in training"]


def test_a_model_that_learned_ticks_refuses_durations():
    """Earlier releases read a column of durations as these plain numbers."""
    ticks = waits("ns").cast(pa.int64())
    model = train_model(parquet(wait=ticks, y=SECONDS > 90_000), numeric="wait", **QUICK)
    with pytest.raises(InvalidInputError, match=r"wait holds durations.*train again"):
        model.predict(parquet(wait=waits("us")))


def test_a_number_without_its_percent_sign_is_the_same_number():
    shares = np.arange(100)
    model = train_model(
        columns(share=[f"{n}%" for n in shares], y=shares > 50), keep="share", **QUICK
    )
    for given in b"share\n45%\n", b"share\n45\n", [[45]]:
        prediction = model.predict(given)
        assert (prediction.batch.raw.tolist(), prediction.row_warnings) == ([[45]], [])
        assert "unit_mismatch" not in [warning.code for warning in prediction.warnings]


def test_one_word_is_one_category_but_letters_stay_apart():
    answer = ["Maybe", "Maybe", "maybe", "MAYBE.", "Never", "never."] * 10
    letters = ["A", "a", "AA", "Aa", "aa", "B"] * 10
    model = train_model(
        columns(answer=answer, letters=letters, y=[0, 1] * 30), keep="letters", **QUICK
    )
    found = [feature.categories for feature in model.card.features]
    assert found == [["Maybe", "Never"], sorted(set(letters))]
    assert "'maybe' as 'Maybe'" in warnings_of(model.card)["similar_categories"]
    prediction = model.predict([["NEVER.", "a"], ["Never", "A"]])
    assert (prediction.batch.raw.tolist(), prediction.warnings) == ([[1, 4], [1, 0]], [])


def test_choices_count_one_by_one():
    y = TICKS[:, 1] & ~TICKS[:, 4]
    model = train_model(columns(channels=ANSWERS, y=y.astype(int)), params={"C": 100}, **QUICK)
    assert model.card.metrics.accuracy == 1
    assert "channels=Web shop" in parameters_of(model).columns
    rows = [["Post, Chat"], ["chat;Post"], [["Chat", "Post"]], ["Chat, Fax, Post"]]
    prediction = model.predict(rows, explain=1)
    assert len(np.unique(prediction.probabilities, axis=0)) == 1
    (warning,) = prediction.warnings
    assert (warning.code, "(row 4)" in warning.message) == ("unseen_category", True)
    assert prediction.explanations[0]["contributions"][0]["words"][0]["word"] == "Chat"
    plain = train_model(columns(channels=ANSWERS, y=y), categorical="channels", **QUICK)
    assert plain.card.features[0].kind == "category"


@pytest.mark.parametrize(
    "values",
    [
        [f"Town {n}, Land {n % 3}" for n in range(20)],
        [f"{colour}, {size}" for colour in ("red", "blue", "green") for size in "SMLX"],
        [
            "No",
            "Yes, often",
            "Yes, at times",
            "No, never",
            "Yes, but, well",
            "Unsure",
            "No, not yet",
        ],
    ],
)
def test_commas_alone_do_not_make_choices(values):
    model = train_model(
        columns(place=values * 10, y=RNG.integers(2, size=10 * len(values))), **QUICK
    )
    assert model.card.features[0].kind != "choices"


def test_an_emoji_is_a_word_wherever_it_stands():
    y = np.arange(ROWS) % 2
    texts = [f"{text} {'😡👍'[label]}" for text, label in zip(SENTENCES, y, strict=True)]
    model = train_model(columns(text=texts, y=y), **QUICK)
    rows = ["the box came today 😡", f"{' '.join(SENTENCES[:10])} 👍🏽"]
    short, long = (each["contributions"][0] for each in model.predict(rows, explain=1).explanations)
    assert (short["words"][0]["word"], long["words"][0]["word"]) == ("😡", "👍")


# Each made some step quadratic, or could: sorting marks, or a pattern that backtracks.
HOSTILE = {
    "marks": "a" + "\u0301\u0316" * 49_000,
    "halfwidth marks": "\uff9e\u0334" * 49_000,
    "spaces": "a" + " " * 99_000 + "\n,",
    "years": "1" + "-0000" * 19_000 + "\nx",
    "digits": "1" * 99_000 + "x",
    "quotes": "'" * 99_000 + "\n'",
}


@pytest.mark.parametrize("text", HOSTILE.values(), ids=HOSTILE)
def test_a_long_odd_text_is_quick_as_any_key_or_cell(every_kind, text):
    """It takes under a second. One quadratic step took several for each of these rows."""
    (row,) = row_schema(every_kind)["examples"]
    rows = [row | {name: text} for name in row] + [{text * 2: 1, "amount": 1}]
    start = time.process_time()
    prediction = every_kind.predict(rows, on_error="report", ids="all")
    assert time.process_time() - start < 10
    assert [error is None for error in prediction.errors] == [0, 0, 1, 1, 1, 0, 0]


def test_rows_that_each_misspell_in_their_own_way_are_refused_quickly():
    names = [f"measurement_of_part_{n}" for n in range(40)]
    table = columns(**{name: RNG.normal(size=60) for name in names}, y=np.arange(60) % 2)
    model = train_model(table, **QUICK)
    rows = [{f"{name[::-1]}{row}": 1 for name in names} for row in range(1500)]
    start = time.process_time()
    assert all(model.predict(rows, on_error="report").errors)
    assert time.process_time() - start < 10

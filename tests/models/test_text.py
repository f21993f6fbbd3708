"""Text as a feature: its TF-IDF, how it is recognised, and callers who do not send it."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from separatrix import train_model
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.inspection import parameters_of
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.text import MAX_TEXT_LENGTH
from separatrix.models.tables.read import read_table
from tests.models.test_roles import prepared
from tests.samples import columns, messages

QUICK = {"algorithm": "softmax", "test_size": 0.3}
TEXTS, TOPICS = messages(300)
RNG = np.random.default_rng(0)


def kinds(model):
    return {feature.name: feature.kind for feature in model.card.features}


def test_tf_idf_agrees_with_scikit_learn_on_the_vocabulary_of_the_fold():
    samples = prepared(columns(text=TEXTS, y=TOPICS)).samples
    fold, rest = samples.take(np.arange(40)), samples.take(np.arange(40, 300))
    preprocessor = Preprocessor.fit(fold, "standard")
    ours = preprocessor.matrix(rest.raw, rest.bags).toarray()

    words = {"token_pattern": r"\w+", "ngram_range": (1, 2)}
    singles = TfidfVectorizer(token_pattern=r"\w+").fit(TEXTS[:40]).vocabulary_
    repeated = TfidfVectorizer(**words, min_df=2).fit(TEXTS[:40]).vocabulary_
    peers = [
        TfidfVectorizer(**words, vocabulary=sorted({*singles, *repeated}), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True),
    ]
    theirs = np.hstack([peer.fit(TEXTS[:40]).transform(TEXTS[40:]).toarray() for peer in peers])
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize(
    ("filler", "first", "second", "space"),
    [
        ("我们今天想问一下这个情况怎么办理呢", "退款", "发货", ""),
        ("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", "เงิน", "บัตร", ""),
        (["मैं", "आप", "यह", "क्या", "और", "नहीं", "कब", "मेरा"], "किला", "केला", " "),
        (["мой", "где", "когда", "это", "снова", "уже", "почему"], "ДЕНЬГИ", "перевод", " "),
    ],
)
def test_any_script_is_learned_with_or_without_spaces(filler, first, second, space):
    y = np.arange(120) % 2
    words = [[*RNG.choice(list(filler), 9), (first, second)[label]] for label in y]
    texts = [space.join(RNG.permutation(each)) for each in words]
    model = train_model(columns(text=texts, y=y), **QUICK)
    assert (kinds(model), model.card.metrics.accuracy) == ({"text": "text"}, 1)
    assert model.predict([[first.lower()], [second]]).labels == [0, 1]


@pytest.fixture(scope="module")
def mixed_table():
    amount = RNG.normal(size=300).round(3)
    y = (amount + np.where(np.array(TOPICS) == "card", 1, -0.5) > 0).astype(int)
    return columns(note=TEXTS, amount=amount, plan=RNG.choice(["a", "b"], 300), y=y)


@pytest.fixture(scope="module")
def mixed(mixed_table):
    return train_model(mixed_table, **QUICK)


@pytest.mark.parametrize(
    "options",
    [{}, {"algorithm": "svm"}, {"basis": "rules"}, {"algorithm": "auto", "tune_seconds": 600}],
)
def test_text_and_numbers_both_count(mixed_table, options, tmp_path):
    alone = [train_model(mixed_table, ignore=name, **QUICK) for name in ("note", "amount")]
    model = train_model(mixed_table, **QUICK | options)
    assert model.card.metrics.log_loss < 0.8 * min(each.card.metrics.log_loss for each in alone)
    assert {entry.feature for entry in model.card.importance[:2]} == {"note", "amount"}
    model.save(tmp_path / "model.zip")
    loaded, expected = Predictor.load(tmp_path / "model.zip"), model.predict(mixed_table)
    np.testing.assert_allclose(loaded.predict(mixed_table).probabilities, expected.probabilities)
    values = parameters_of(loaded)
    assert "word(note, 'card')" in values.columns
    assert len(values.columns) == len(values.scale) == loaded.pipeline.classifier.n_features


def test_a_text_that_is_absent_or_misspelt_is_refused_unless_gaps_are_filled(mixed):
    assert kinds(mixed) == {"amount": "number", "plan": "category", "note": "text"}
    assert mixed.card.features[2].type == "category"
    expected = mixed.predict([[0.5, "a", None]], missing="fill").probabilities
    row = {"amount": 0.5, "plan": "a"}
    for rows in [row], [row | {"notes": "refund"}], b"plan,amount\na,0.5\n":
        with pytest.raises(InvalidInputError, match="note is missing"):
            mixed.predict(rows)
        prediction = mixed.predict(rows, missing="fill")
        np.testing.assert_allclose(prediction.probabilities, expected)
        assert "note is missing" in prediction.warnings[-1].message
    for rows, cause in ([[0.5, "a", None]], "note is empty"), ([[0.5, "a"]], "expected 3 values"):
        with pytest.raises(InvalidInputError, match=cause):
            mixed.predict(rows)
    # Filling excuses neither a bad value nor a row with none of the features.
    rows = [row, row | {"amount": "much"}, {"other": 1}]
    errors = mixed.predict(rows, missing="fill", on_error="report").errors
    assert [error is None for error in errors] == [True, False, False]


def test_a_model_of_one_text_needs_it():
    model = train_model(columns(text=TEXTS, y=TOPICS), **QUICK)
    with pytest.raises(InvalidInputError, match="text is missing, and 'txt' is not a feature"):
        model.predict([{"txt": "my card"}])
    with pytest.raises(InvalidInputError, match="text is missing"):
        model.predict(b"id,txt\n1,my card\n")
    lines = ["hello there, my card pin", "a transfer to the payee", "refund please now"]
    for given in lines, "\n".join(lines).encode():
        assert model.predict(given).labels == ["card", "transfer", "refund"]


def test_a_word_deep_in_a_long_document_is_found():
    rng, y = np.random.default_rng(0), np.arange(150) % 2
    words = ["".join(rng.choice(list("abcdefghij"), 5)) for _ in range(60)]
    texts = [" ".join([*rng.choice(words, 300), *["refund"] * 5 * label]) for label in y]
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    expected = cross_val_score(peer, texts, y, scoring="roc_auc").mean()
    assert (
        train_model(columns(text=texts, y=y), algorithm="softmax").card.metrics.roc_auc
        > expected - 0.05
    )


def test_a_text_past_the_limit_is_refused(mixed):
    long = "a " * (MAX_TEXT_LENGTH // 2) + "b"
    assert mixed.predict([[0, "a", long[1:]]]).labels[0] in (0, 1)
    for rows in [[0, "a", long]], columns(note=[long], amount=[0], plan=["a"]):
        with pytest.raises(InvalidInputError, match="note must be a text of at most 100,000"):
            mixed.predict(rows)
    with pytest.raises(TooLargeError, match="line 2, column 'text'"):
        train_model(columns(text=[long, *TEXTS[1:]], y=TOPICS), **QUICK)


@pytest.mark.parametrize("tells", [True, False])
def test_a_name_is_used_only_where_it_helps_and_still_comes_back(tells):
    rng, y = np.random.default_rng(1), np.arange(300) % 2
    stems = ["".join(rng.choice(list("bdgklmnprstaeiou"), 6)).title() for _ in y]
    endings = np.where(y if tells else rng.permutation(y), "sson", "ova")
    table = columns(name=np.char.add(stems, endings), age=rng.integers(18, 80, 300), y=y)
    model = train_model(table, **QUICK)
    assert ("name" in kinds(model), model.card.metrics.accuracy > 0.9) == (tells, tells)
    assert [column.name for column in model.card.ignored] == ([] if tells else ["name"])
    assert list(model.predict(table).ids[0]) == ["name"]
    assert kinds(train_model(table, text="name", **QUICK))["name"] == "text"


def test_a_key_that_follows_the_sorted_labels_is_not_tried_as_text():
    table = columns(
        who=[f"cust-{n:04}" for n in range(200)], x=RNG.random(200), y=np.arange(200) // 100
    )
    assert kinds(train_model(table, **QUICK)) == {"x": "number"}


def test_on_random_labels_a_text_scores_at_chance():
    metrics = train_model(
        columns(text=TEXTS, y=RNG.permutation(300) % 2), algorithm="softmax"
    ).card.metrics
    assert metrics.accuracy == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(300))


def test_tab_separated_messages_keep_their_stray_quotes():
    texts = ['"Where is it, she said to me', *TEXTS[1:150], 'a 5" screen', '"Hi" you', 'the end"']
    topics = ["rare", *TOPICS[1:153]]
    table = read_table("".join(f"{a}\t{b}\n" for a, b in zip(topics, texts, strict=True)).encode())
    text = table.columns[1].text()
    assert ([text.values[code] for code in text.codes], table.named) == (texts, False)
    assert read_table(b"How did you hear about us\tbought\nweb\tyes\nradio\tno\n").named
    quoted = read_table(b'a\tb\n1\t"say ""hi"""\n2\t"x\ty"\n')
    assert quoted.columns[1].text().values == ['say "hi"', "x\ty"]

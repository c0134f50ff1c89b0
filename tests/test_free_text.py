"""Free text is told from codes and learnt from, and no one's own text is stored."""

import subprocess
import sys
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sapwood as sw
import text_oracle
from sapwood.data._columns import Kind
from sapwood.data._tables import open_table
from support import TESTS, cases, saved_bytes

FEW = {"n_estimators": 30, "learning_rate": 0.2, "max_depth": 3, "n_jobs": 1}
LETTERS = list("abcdefghijklmnopqrstuvwxyz")
WORDS = np.array(["".join(x) for x in np.random.default_rng(0).choice(LETTERS, (400, 6))])
ROLES = ["accountant", "electrician", "pharmacist", "teacher", "engineer", "bartender"]


def sentences(rng, rows, length=10, words=WORDS, joint=" "):
    chosen = rng.integers(0, len(words), (rows, length))
    return np.array([joint.join(words[row]) for row in chosen], object), chosen


def misspelt(rng, title):
    place = rng.integers(len(title))
    return title[:place] + rng.choice(LETTERS) + title[place + 1 :]


def frame(texts, **more):
    return pd.DataFrame({"note": pd.Series(list(texts), dtype=object), **more})


def regressor(X, y, settings=None, **given):
    return sw.GradientBoostingRegressor(**FEW | (settings or {})).fit(X, y, **given)


def later_score(X, y):
    """R² on the last quarter of the rows."""
    cut = len(y) * 3 // 4
    return regressor(X[:cut], y[:cut]).score(X[cut:], y[cut:])


def arrays_of(model):
    [(_, _, _, arrays)] = model._fitted.model.assembly()["transforms"]
    return arrays


def derived_names(model):
    return model._fitted.model.derived_names(list(model.feature_names_in_))


def kind_of(texts, **settings):
    model = regressor(texts, np.arange(len(texts)) % 2, {"n_estimators": 1} | settings)
    return model._fitted.schema.features[0].kind


PIECES = np.array(
    [
        *[
            "Straße",
            "STRASSE",
            "café",
            "cafe\u0301",
            "ＣＡＦÉ",
            "ﬁn",
            "ΟΔΟΣ",
            "οδος",
            "İz",
            "a",
            "of",
        ],
        *["हिन्दी", "क़िला", "北京", "大学", "ｶﾞｽ", "ガス", "น้ำดื่ม", "한국어", "\u1112\u1161\u11ab"],
        *["e\u0323\u0302", "e\u0302\u0323", "co\u00adop", "❤\ufe0f", "£5", "C++", "½", "x" * 70],
        *["!", ",", "-", "\n", "\u00a0", "\u3000", " \u0301", *[" "] * 25],
    ]
)


@pytest.mark.parametrize("length", [5, 40])
def test_the_vocabulary_and_the_outputs_are_those_of_plain_python(length):
    texts, chosen = sentences(np.random.default_rng(0), 600, length, PIECES, "")
    y = np.c_[(chosen < 5).sum(1), [len(text_oracle.tokens(text)) for text in texts]]
    model = regressor(frame(texts), y, {"text_features": ["note"]}, groups=np.arange(600))
    arrays = arrays_of(model)
    counts = Counter(term for text in texts for term in text_oracle.terms(text, length == 5))
    assert text_oracle.vocabulary(arrays).keys() == {x for x in counts if counts[x] >= 3}
    assert min(len(arrays["intercepts"]), len(arrays["words"])) > 0

    new = [*sentences(np.random.default_rng(1), 200, length, PIECES, "")[0], "", None]
    [batch] = model._fitted.batches(open_table(frame(new)), "test")
    found = model._fitted.model.derived_values(batch, 1).T
    np.testing.assert_allclose(found, list(text_oracle.outputs(arrays, new)), atol=1e-6)


@pytest.mark.skipif(unicodedata.unidata_version != "15.0.0", reason="needs Python 3.12's Unicode")
def test_the_unicode_tables_are_what_their_script_writes():
    written = subprocess.check_output([sys.executable, TESTS.parent / "tools/unicode_tables.py"])
    assert written == (TESTS.parent / "cpp/model/unicode_tables.hpp").read_bytes()


def test_case_and_normal_form_do_not_change_the_model():
    words = np.array([f"{word}{end}" for word in WORDS[:30] for end in ("é", "ß", "ガ")])
    texts, chosen = sentences(np.random.default_rng(0), 300, words=words)
    others = [unicodedata.normalize("NFD", text.upper()).replace("A", "\uff21") for text in texts]
    first, second = (regressor(frame(x), (chosen < 9).sum(1) + 0.5) for x in (texts, others))
    assert first.feature_importances_[0] == 1
    assert saved_bytes(first) == saved_bytes(second)


def test_many_weak_words_add_up_where_another_column_explains_most():
    rng = np.random.default_rng(0)
    (texts, chosen), x = sentences(rng, 3000), rng.integers(0, 4, 3000)
    effect = rng.normal(size=len(WORDS))[chosen].sum(1) / 10**0.5
    X = frame(texts, x=x)
    model = regressor(X[:2400], (10 * x + effect)[:2400], {"n_estimators": 60})
    assert np.mean((model.predict(X[2400:]) - (10 * x + effect)[2400:]) ** 2) < 0.3


def test_word_order_is_learnt_from_pairs():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    ends = np.array([" not good but bad", " not bad but good"], object)
    assert later_score(frame(sentences(rng, 600)[0] + ends[y]), y) > 0.99


@pytest.mark.parametrize("first", ["一", "ก"])
def test_words_are_found_in_a_script_without_spaces(first):
    rng = np.random.default_rng(0)
    letters = np.array([chr(ord(first) + i) for i in range(20)])
    y, ends = rng.integers(0, 2, 800), ["".join(letters[x]) for x in ([0, 1, 2], [2, 1, 0])]
    before, after = (sentences(rng, 800, 10, letters, "")[0] for _ in range(2))
    assert later_score(frame(before + np.array(ends, object)[y] + after), y) > 0.9


def test_a_title_with_a_new_typo_is_taken_for_its_role():
    rng = np.random.default_rng(0)
    role = rng.integers(0, len(ROLES), 900)
    titles = [misspelt(rng, ROLES[i]) if rng.random() < 0.3 else ROLES[i] for i in role]
    model = regressor(frame(titles), role + rng.normal(0, 0.2, 900))
    new = frame(title[:-1] + "qq" for title in ROLES)
    np.testing.assert_allclose(model.predict(new), range(len(ROLES)), atol=0.6)


def test_frequent_titles_are_learnt_as_well_as_a_category_would_be():
    rng = np.random.default_rng(0)
    titles = np.array([f"{a} {b} {c}" for a in WORDS[:4] for b in ROLES for c in ("i", "ii")])
    level, x = rng.integers(0, len(titles), 4000), rng.normal(size=4000)
    rare = rng.random(4000) < 0.1
    X = frame(np.where(rare, sentences(rng, 4000, 2)[0], titles[level]), x=x)
    y = np.where(rare, 0, rng.normal(size=len(titles))[level]) + x + rng.normal(0, 0.3, 4000)
    assert kind_of(X) == Kind.FREE_TEXT
    assert later_score(X, y) > later_score(X.astype({"note": "category"}), y) - 0.01


def test_a_word_that_only_turns_another_column_s_effect_round_is_found():
    rng = np.random.default_rng(0)
    is_sale, x = rng.integers(0, 2, 800), rng.choice([-1, 1], 800)
    texts = sentences(rng, 800)[0] + np.array([" ", " sale"], object)[is_sale]
    assert "has(note, 'sale')" in derived_names(regressor(frame(texts, x=x), x * (is_sale - 0.5)))


@pytest.mark.parametrize("classes", [4, 16])
def test_each_class_gets_a_score_whatever_its_label(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, 1200)
    topics = [" ".join(WORDS[20 * k + rng.integers(0, 20, 3)]) for k in y]
    X = frame(sentences(rng, 1200, 4)[0] + " " + np.array(topics, object))
    model = sw.GradientBoostingClassifier(**FEW | {"n_estimators": 5})
    assert model.fit(X[:1000], y[:1000] ** 2).score(X[1000:], y[1000:] ** 2) > 0.9
    expected = saved_bytes(model)
    assert saved_bytes(model.fit(sw.Dataset(X[:1000], y[:1000] ** 2))) == expected


def test_a_quantity_in_whole_numbers_gets_one_score():
    rng = np.random.default_rng(0)
    texts, chosen = sentences(rng, 1000)
    model = regressor(frame(texts), (chosen.sum(1) / 50 + rng.normal(0, 3, 1000)).round())
    assert len(arrays_of(model)["intercepts"]) == 1


def test_a_ranker_learns_the_words_that_matter_within_a_query():
    rng = np.random.default_rng(0)
    qid, is_good = np.arange(1000) // 10, rng.integers(0, 2, 1000)
    is_easy = rng.integers(0, 2, 100)[qid]
    texts = sentences(rng, 1000)[0] + np.array([" hard", " easy"], object)[is_easy]
    X = frame(texts + np.array([" vague", " exact"], object)[is_good])
    model = sw.GradientBoostingRanker(**FEW).fit(X, is_good + 3 * is_easy, qid=qid)
    assert roc_auc_score(is_good, model.predict(X)) == 1
    assert not {"has(note, 'easy')", "has(note, 'hard')"} & set(derived_names(model))


def test_weights_decide_what_a_word_means_and_rows_without_weight_are_absent():
    rng = np.random.default_rng(0)
    (texts, chosen), weights = sentences(rng, 1500), rng.choice([0, 1, 50], 1500)
    effect = rng.normal(size=len(WORDS))[chosen].sum(1)
    X, y, kept = frame(texts), np.where(weights == 50, effect, -effect), weights > 0
    model = regressor(X, y, sample_weight=weights)
    assert np.corrcoef(model.predict(X[~kept]), effect[~kept])[0, 1] > 0.5
    without = regressor(X[kept], y[kept], sample_weight=weights[kept])
    assert saved_bytes(model) == saved_bytes(without)


@pytest.mark.parametrize("copies", [1, 8])
def test_text_that_says_nothing_gives_no_column_even_if_each_customer_repeats_theirs(copies):
    rng = np.random.default_rng(0)
    X = frame(np.repeat(sentences(rng, 300)[0], copies), x=rng.normal(size=300 * copies))
    y = X["x"] + np.repeat(rng.normal(size=300), copies)
    model = regressor(X, y)
    assert derived_names(model) == []
    np.testing.assert_array_equal(model.predict(X), regressor(X[["x"]], y).predict(X[["x"]]))


def test_a_repeated_text_does_not_leak_its_label_to_the_trees():
    """Trees that saw leaked scores would trust them, and overshoot on new customers."""
    rng = np.random.default_rng(0)
    texts, chosen = sentences(rng, 2400)
    y = (chosen < 100).sum(1) + rng.normal(0, 1.5, 2400)
    model = regressor(frame(np.repeat(texts[:400], 8)), np.repeat(y[:400], 8), {"max_depth": 1})
    slope, _ = np.polyfit(model.predict(frame(texts[400:])), y[400:], 1)
    assert 0.8 < slope < 1.4


def test_only_the_presence_of_a_text_may_matter():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 400)
    assert later_score(frame(np.where(y, sentences(rng, 400)[0], None)), y) > 0.99


@pytest.mark.parametrize("owner", ["two rows", "one repeated text", "one group"])
def test_one_person_s_words_are_not_stored(owner):
    texts, chosen = sentences(np.random.default_rng(0), 600)
    own = 2 if owner == "two rows" else 20
    texts[:own] = (texts[0] if owner == "one repeated text" else texts[:own]) + " Zbigniew 5550123"
    y = (chosen < 40).sum(1) + 20.0 * (np.arange(600) < own)
    groups = np.arange(600) // 20 if owner == "one group" else None
    saved = saved_bytes(regressor(frame(texts), y, groups=groups)).lower()
    assert WORDS[0].encode() in saved
    assert b"zbigniew" not in saved
    assert b"5550123" not in saved


def test_a_large_corpus_gives_a_bounded_vocabulary_on_any_threads():
    rng = np.random.default_rng(0)
    texts, chosen = sentences(rng, 1000, 400, WORDS[:290])
    X, y = frame(texts), (chosen < 20).sum(1) + 0.5
    one, two = (regressor(X, y, {"n_estimators": 2, "n_jobs": jobs}) for jobs in (1, 2))
    assert len(arrays_of(one)["idf"]) == 2**16
    assert saved_bytes(one) == saved_bytes(two)


def columns():
    """By name: a column, and whether it is free text."""
    rng = np.random.default_rng(0)
    ids, skewed = rng.integers(0, 400, 1000), rng.zipf(1.3, 1000) % 400
    notes, hanzi = sentences(rng, 1000)[0], np.array([chr(0x4E00 + i) for i in range(300)])
    return {
        "sentences": (notes, True),
        "a sentence for each customer": (np.repeat(notes[:100], 10), True),
        "a few sentences among blanks": ([*notes[:25], *[""] * 2000], True),
        "text without spaces": (sentences(rng, 400, 14, hanzi, "")[0][ids], True),
        "titles": ([f"{WORDS[i]} {ROLES[i % 6]}" for i in skewed], True),
        "unique codes": ([f"{i:08x}-{i % 97:04x}" for i in range(200)], True),
        "addresses": ([f"{word}@example.com" for word in WORDS], True),
        "long answers to a survey": (notes[ids % 12], False),
        "labels of two words": ([f"{WORDS[i % 80]} east" for i in ids], False),
        "customer ids": ([f"C{10000 + i}" for i in skewed], False),
        "user names": (WORDS[ids], False),
        "postcodes": ([f"SW{i % 20}A {i // 20}AB" for i in ids], False),
        "hardware addresses": ([":".join([f"{i:03x}"] * 6) for i in ids], False),
    }


@cases(("texts", "is_free"), columns())
def test_free_text_is_told_from_labels_and_codes(texts, is_free):
    assert kind_of(frame(texts)) == (Kind.FREE_TEXT if is_free else Kind.TEXT)


def test_the_caller_can_say_what_a_column_is():
    notes = frame(sentences(np.random.default_rng(0), 1200)[0])
    assert kind_of(notes.astype("category")) == Kind.TEXT
    assert kind_of(notes, categorical_features=["note"]) == Kind.TEXT
    assert kind_of(notes, text_features=False) == Kind.TEXT
    labels = frame(ROLES * 10)
    assert kind_of(labels, text_features=["note"]) == Kind.FREE_TEXT
    assert kind_of(labels.astype("category"), text_features=["note"]) == Kind.FREE_TEXT

"""CHAID against the CHAID package's results, and against a plain version of Kass's method."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from references import record, table
from sapwood import CHAIDClassifier, CHAIDRegressor
from support import as_words

each_set = pytest.mark.parametrize("name", ["credit-g", "vote"])


def recorded(name):
    (X, y), wanted = table(name), record(f"{name}.chaid")
    return X[wanted["settings"]["predictors"]], y, wanted


def leaves_of(model, X):
    """The rows of each leaf, with no regard to how leaves are numbered."""
    leaves = model.apply(X)
    return {frozenset(X.index[leaves == leaf]) for leaf in np.unique(leaves)}


def rows_in(column, group):
    return column.isin(group) | (column.isna() & (None in group))


@each_set
def test_each_columns_groups_and_test_at_the_root_are_the_packages(name):
    X, y, wanted = recorded(name)
    ordinal = wanted["settings"]["ordinal"]
    scores = CHAIDClassifier(ordinal_features=ordinal).fit(X, y).candidates(X, y)
    for (_, found), merge in zip(scores.iterrows(), wanted["root_merges"], strict=True):
        if merge["groups"] is None:
            assert not found["p_value"] < 0.05
            continue
        figures = found[["chi_square", "dof", "p_value", "p_adjusted"]].tolist()
        theirs = [merge[key] for key in ("chi2", "dof", "p", "p_adjusted")]
        assert figures == pytest.approx(theirs, rel=1e-9, abs=0)
        alone = X[[merge["feature"]]]
        stump = CHAIDClassifier(
            max_depth=1, bonferroni=False, ordinal_features=[x for x in ordinal if x in alone]
        )
        groups = {frozenset(X.index[rows_in(alone.squeeze(), x)]) for x in merge["groups"]}
        assert leaves_of(stump.fit(alone, y), X[list(alone)]) == groups


@each_set
def test_the_unadjusted_tree_is_the_packages(name):
    X, y, wanted = recorded(name)

    def leaves(node, rows):
        assert y[rows.index].value_counts(sort=False).tolist() == node["class_counts"]
        if "children" not in node:
            yield frozenset(rows.index)
        for group, child in zip(node.get("groups", []), node.get("children", []), strict=True):
            yield from leaves(child, rows[rows_in(rows[node["feature"]], group)])

    ordinal = wanted["settings"]["ordinal"]
    model = CHAIDClassifier(max_depth=2, bonferroni=False, ordinal_features=ordinal).fit(X, y)
    assert leaves_of(model, X) == set(leaves(wanted["tree_unadjusted"], X))


GAP = 99  # the code of a missing value, which comes after every level


def chi_square(samples):
    counts = np.array([np.bincount(y, minlength=3) for y in samples])
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    dof = (len(counts) - 1) * (counts.shape[1] - 1)
    return stats.chi2.sf(((counts - expected) ** 2 / expected).sum(), dof) if dof else 1.0


def anova(samples):
    everything, groups = np.concatenate(samples), len(samples)
    between = sum(len(y) * (y.mean() - everything.mean()) ** 2 for y in samples)
    within, rest = sum(len(y) * y.var() for y in samples), len(everything) - groups
    return stats.f.sf(between / (groups - 1) / (within / rest), groups - 1, rest) if rest else 1.0


@cache
def stirling(c, r):
    return int(c == r) if c == 0 or r == 0 else r * stirling(c - 1, r) + stirling(c - 1, r - 1)


def merged(codes, y, is_ordinal, test, least):
    """The groups of a column's codes, and their adjusted p-value."""
    groups = [[code] for code in np.unique(codes)]
    c = len(groups)

    def p_of(some):
        return test([y[np.isin(codes, group)] for group in some])

    def pairs():
        every = combinations(range(len(groups)), 2)
        return [(i, j) for i, j in every if not is_ordinal or j == i + 1 or groups[j] == [GAP]]

    def most_alike(among):
        return max(among, key=lambda pair: round(p_of([groups[i] for i in pair]), 11))

    while len(groups) > 2:
        i, j = most_alike(pairs())
        if p_of([groups[i], groups[j]]) <= 0.05:
            break
        groups[i] += groups.pop(j)
    while len(groups) > 1 and min(sizes := [np.isin(codes, x).sum() for x in groups]) < least:
        i, j = most_alike([pair for pair in pairs() if np.argmin(sizes) in pair])
        groups[i] += groups.pop(j)
    if (r := len(groups)) == 1:
        return groups, 1.0
    floating = comb(c - 2, r - 2) + r * comb(c - 2, r - 1)
    ways = stirling(c, r) if not is_ordinal else floating if GAP in codes else comb(c - 1, r - 1)
    return groups, min(1.0, ways * p_of(groups))


def plain_leaves(codes, y, rows, ordinal, test, least):
    if len(rows) >= 30:
        offers = [merged(x[rows], y[rows], i in ordinal, test, least) for i, x in enumerate(codes)]
        best = min(range(len(codes)), key=lambda i: offers[i][1])
        if offers[best][1] < 0.05:
            children = [rows[np.isin(codes[best][rows], group)] for group in offers[best][0]]
            return {
                x for part in children for x in plain_leaves(codes, y, part, ordinal, test, least)
            }
    return {frozenset(rows)}


@pytest.mark.parametrize("kind", [CHAIDClassifier, CHAIDRegressor])
@pytest.mark.parametrize(("seed", "least"), [(0, 1), (1, 1), (2, 1), (3, 25), (4, 60)])
def test_the_tree_is_the_one_that_plain_merging_gives(kind, seed, least):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, [[7], [5], [6], [4]], (4, 600))
    signal = sum(rng.normal(size=7)[column] for column in codes) + rng.normal(size=600)
    codes[1:3][rng.random((2, 600)) < 0.15] = GAP
    plain = np.where(codes == GAP, -1, codes)
    X = pd.DataFrame(
        {
            "nominal": pd.Categorical.from_codes(plain[0], list("gfedcba")),
            "gappy": pd.Categorical.from_codes(plain[1], list("abcde")),
            "floating": np.where(plain[2] < 0, np.nan, plain[2] / 2),
            "ordinal": pd.Categorical.from_codes(plain[3], list("SMLX"), ordered=True),
        }
    )
    classes = np.digitize(signal, np.quantile(signal, [0.3, 0.7]))
    y, test = (classes, chi_square) if kind is CHAIDClassifier else (signal, anova)
    model = kind(min_samples_leaf=least).fit(X, y)
    wanted = plain_leaves(codes, y, np.arange(600), {2, 3}, test, least)
    assert len(wanted) > 3
    assert leaves_of(model, X) == wanted


def test_columns_are_told_apart_when_their_p_values_underflow():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 50_000)
    X = pd.DataFrame({x: y ^ (rng.random(len(y)) < x) for x in (0.2, 0.1, 0.3)}).add_prefix("p")
    scores = CHAIDClassifier().fit(X, y).candidates(X, y)
    assert scores["p_value"].tolist() == [0, 0, 0]
    assert scores["chosen"].tolist() == [False, True, False]


def test_a_numeric_column_is_cut_into_bins_of_equal_count():
    X = pd.DataFrame({"x": np.arange(1000.0) ** 3})
    model = CHAIDRegressor(max_bins=4).fit(X, np.arange(1000))
    assert sorted(map(len, leaves_of(model, X))) == [250] * 4


def test_a_weight_counts_as_a_frequency():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcd"), (200, 3)), columns=list("xyz"))
    y, weights = (X["x"] < "c") ^ (rng.random(200) < 0.3), rng.integers(1, 5, 200)
    repeated = X.index.repeat(weights)
    weighted = CHAIDClassifier(min_samples_split=2).fit(X, y, weights)
    copied = CHAIDClassifier(min_samples_split=2).fit(X.loc[repeated], y[repeated])
    np.testing.assert_allclose(weighted.predict_proba(X), copied.predict_proba(X))


def test_a_cross_tabulation_is_split_however_few_its_rows():
    model = CHAIDClassifier().fit([["a"], ["a"], ["b"], ["b"]], [0, 1, 0, 1], [900, 100, 100, 900])
    np.testing.assert_allclose(model.predict_proba([["a"]]), [[0.9, 0.1]])


def test_class_weights_change_the_shares_and_not_the_tests():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 4, (3000, 8)))
    y = rng.random(3000) < np.where(X[0] == 0, 0.1, 0.02)
    plain, weighted = (CHAIDClassifier(class_weight=x).fit(X, y) for x in (None, {True: 30}))
    assert leaves_of(weighted, X) == leaves_of(plain, X)
    scaled = plain.predict_proba(X) * [1, 30]
    np.testing.assert_allclose(weighted.predict_proba(X), scaled / scaled.sum(1, keepdims=True))


def test_plain_text_cannot_be_ordinal():
    with pytest.raises(ValueError, match=r"'size'.*no order"):
        CHAIDClassifier(ordinal_features=["size"]).fit(pd.DataFrame({"size": ["S", "L"]}), [0, 1])


def test_a_column_with_too_many_levels_is_refused():
    X = pd.DataFrame({"id": as_words(np.arange(10_001))})
    with pytest.raises(ValueError, match="'id' has 10001 levels"):
        CHAIDClassifier().fit(X, np.arange(len(X)) % 2)

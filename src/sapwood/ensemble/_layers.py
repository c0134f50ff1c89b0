"""The pairs of forests that a scanner and a cascade are made of."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sklearn.base import is_classifier

from sapwood import _core
from sapwood._settings import Value, plain_count, plain_seed
from sapwood.data._columns import Array
from sapwood.ensemble._ensemble import recipe_of
from sapwood.tree._base import SingleTree

LAYER_PARAMETERS = """\
    cv : "oob" or int, default="oob"
        How a training row gets class vectors from trees that never saw it: from those whose draw
        left it out, or from this many folds. Each fold then has `n_estimators` trees of its own.
    max_depth : int, optional
        The most splits between the root and a leaf. By default there is no limit.
"""


class Part(NamedTuple):
    """A model within a model, as cpp/model/model.hpp describes it."""

    model: _core.Model
    inputs: Sequence[int]
    offsets: Sequence[int] = (0,)
    pools: Sequence[int] = (0,)


def output_names(classes: list[Array]) -> list[Any]:
    return list(classes[0]) if classes else ["mean"]


class Forests:
    """Recipes for an estimator's forests, which are random and completely random by turns."""

    def __init__(self, owner: Any, tree: SingleTree, more: dict[str, Value]) -> None:
        if not (by_bags := isinstance(owner.cv, str) and owner.cv == "oob"):
            plain_count("cv", owner.cv, 2, "'oob', or ")
        self.count = plain_count("n_forests", owner.n_forests)
        self.seed = plain_seed(owner.random_state)
        trees = plain_count("n_estimators", owner.n_estimators)
        self._tree, self._settings = tree, more | {"n_estimators": trees}
        if not by_bags:
            self._settings |= {"n_estimators": trees * int(owner.cv), "folds": int(owner.cv)}
        self.first = self._recipe(0, self.seed)  # checks the rest, and says how to hold the table

    def layer(self, number: int, **tree_settings: Any) -> list[_core.Recipe]:
        """Each recipe of each layer has a seed of its own."""
        self._tree.set_params(**tree_settings)
        seeds = (self.first.seed_of(number * self.count + i) for i in range(self.count))
        return [self._recipe(index, seed) for index, seed in enumerate(seeds)]

    def _recipe(self, index: int, seed: Value) -> _core.Recipe:
        searched = "sqrt" if is_classifier(self._tree) else 1 / 3
        family, splitter = ("extra_trees", "random") if index % 2 else ("random_forest", "best")
        self._tree.set_params(splitter=splitter, max_features=1 if index % 2 else searched)
        draws = family == "random_forest" or "folds" not in self._settings
        own = self._settings | {"random_state": seed, "bootstrap": draws}
        return recipe_of(family, own, self._tree)

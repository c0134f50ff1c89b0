"""What the translations of other libraries' parameters share.

A translation takes each key that it knows from a `Params`, and whatever is left over raises. So
every key is translated, or known not to affect the model, or reported to the caller.
"""

import difflib
import json
import math
import re
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sapwood._losses import LOSSES, loss_of
from sapwood.data._warnings import warn

Arguments: TypeAlias = dict[str, Any]
_T = TypeVar("_T")

CUSTOM_LOSS = "custom"  # recorded for an objective Sapwood lacks; a warm start must set a loss
RANKING_LOSSES = [loss.name for loss in LOSSES.values() if loss.task == "ranking"]

# Turns off the features of Sapwood's that the other libraries lack.
EXTRAS_OFF: Arguments = {"split_noise": 0.0, "leaf_smoothing": 0.0, "category_statistics": False}

_FLAGS = {"true": True, "+": True, "1": True, "false": False, "-": False, "0": False}


def alias_table(lines: str) -> dict[str, str]:
    """Maps each alias to its main name. A group starts with the main name and ends in ";"."""
    return {name: names[0] for names in map(str.split, lines.split(";")) for name in names}


class Params:
    """Another library's parameters, by main name. Values may be text, and None or "" is unset.

    Unless `strict`, unsupported parameters are ignored. The importers use that, because the
    parameters of a trained model do not affect its predictions.
    """

    def __init__(
        self,
        library: str,
        given: Mapping[str, Any],
        aliases: Mapping[str, str],
        strict: bool = True,
    ) -> None:
        if not isinstance(given, Mapping):
            raise TypeError(f"params is a {type(given).__name__}, but it must be a dict.")
        self.library, self._aliases, self._strict = library, aliases, strict
        self._given: dict[str, tuple[str, Any]] = {}
        self._known: set[str] = set()
        for key in sorted(given, key=lambda key: aliases.get(key, key) != key):
            name, value = aliases.get(key, key), given[key]
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            first, kept = self._given.setdefault(name, (key, value))
            if first == key or str(kept) == str(value):
                continue
            if first == name:
                self._warn(f"{key}={value!r} has no effect, because {self.shown(name)} is given.")
            else:
                self.refuse(name, f"{key}={value!r} is another name for it")

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def shown(self, name: str) -> str:
        """ "key=value", with the alias that the caller used."""
        return "{}={!r}".format(*self._given[name])

    def take(self, name: str, default: _T, read: Callable[[Any], Any] | None = None) -> _T:
        """The value, read by `read`, or else as the type of the default."""
        self._known.add(name)
        if name not in self._given:
            return default
        read = read or _READERS[type(default)]
        try:
            value: _T = read(self._given[name][1])
        except (ValueError, TypeError, OverflowError):
            raise ValueError(
                f"{self.shown(name)} is not valid: it must be {_WANTED[read]}."
            ) from None
        return value

    def choose(self, name: str, default: str, options: Mapping[str, _T]) -> _T:
        word = self.take(name, default)
        if word not in options:
            self.refuse(name, f"it must be one of {', '.join(options)}")
        return options.get(word, options[default])

    def ignore(self, names: str) -> None:
        self._known.update(names.split())

    def require(self, why: str, **only: Any) -> None:
        """Refuses any value of these parameters but the given one. None means it must be unset."""
        for name, wanted in only.items():
            value = self.take(name, wanted, as_given if wanted is None else None)
            if isinstance(wanted, float) and math.isclose(value, wanted, rel_tol=1e-6):
                continue  # XGBoost writes its values as float32
            if value is not wanted and (wanted is None or value != wanted):
                self.refuse(name, why)

    def refuse(self, name: str, why: str) -> None:
        if self._strict:
            raise ValueError(f"{self.library}'s {self.shown(name)} cannot be honoured: {why}.")

    def note(self, name: str, difference: str) -> None:
        """Warns that Sapwood's nearest setting behaves differently."""
        self._warn(f"{self.library}'s {self.shown(name)}: {difference}.")

    def finish(self) -> None:
        if not self._strict or not (left := [x for x in self._given if x not in self._known]):
            return
        key = self._given[left[0]][0]
        near = difflib.get_close_matches(str(key), [*self._known, *self._aliases], 1, 0.8)
        raise ValueError(
            f"Sapwood knows no such parameter of {self.library}'s: "
            f"{', '.join(map(self.shown, left))}."
            + (f" Did you mean {near[0]}?" if near and near != [key] else "")
        )

    def _warn(self, message: str) -> None:
        if self._strict:
            warn(message)


def rescale(
    arguments: Arguments, gradient: float = 1, hessian: float = 1, score: float = 1
) -> None:
    """Rescales the rate and the penalties, so that Sapwood grows the other library's trees.

    Its gradients and Hessians are these multiples of ours. Our raw scores are `score` times its.
    """
    factors = {
        "learning_rate": score * gradient / hessian,
        "l1_regularization": 1 / gradient,
        "l2_regularization": 1 / hessian,
        "min_child_weight": 1 / hessian,
        "min_split_gain": hessian / gradient**2,
        "max_delta_step": hessian / gradient,
    }
    for name in factors.keys() & arguments.keys():
        arguments[name] *= factors[name]


def with_gpu_index(device: str, index: int) -> str:
    """Both libraries take a negative index for none."""
    return f"cuda:{index}" if device == "cuda" and index >= 0 else device


def early_stopping(rounds: int) -> Arguments:
    return {"early_stopping": True, "n_iter_no_change": rounds} if rounds > 0 else {}


def weigh_positive_class(params: Params, arguments: Arguments, is_binary: bool) -> None:
    """Translates scale_pos_weight. Both weights are kept >= 1, or the fit would rescale them."""
    if (weight := params.take("scale_pos_weight", 1.0)) == 1:
        return
    if not (is_binary and 0 < weight < math.inf):
        params.refuse("scale_pos_weight", "it must be above 0, and needs a binary objective")
        return
    least = min(weight, 1.0)
    arguments["class_weight"] = [1 / least, weight / least]
    rescale(arguments, least, least)
    note_weighted_metric(params, "scale_pos_weight", arguments)


def note_weighted_metric(params: Params, key: str, arguments: Arguments) -> None:
    """Warns that class weights reach the early stopping metric, unless it is ROC AUC."""
    if arguments.get("early_stopping") and arguments.get("metrics", [])[:1] != ["roc_auc"]:
        params.note(key, "Sapwood also weighs the classes in the metric that stops the fit")


def require_newton_steps(params: Params, arguments: Arguments) -> None:
    """Refuses max_delta_step for quantile leaves, which only Sapwood would clip."""
    if (loss := loss_of(arguments)) and not loss.has_curvature and arguments.get("max_delta_step"):
        params.refuse("max_delta_step", "under this objective it limits no leaf's value")
        arguments["max_delta_step"] = 0.0


def known_metrics(
    params: Params, key: str, found: Mapping[str, str | None], stops: bool
) -> Arguments:
    """`found` maps the library's metrics to ours, or to None. Early stopping uses the first."""
    for place, (name, ours) in enumerate(found.items()):
        if ours is None and stops and place == 0:
            params.refuse(key, f"early stopping would go by {name}, which Sapwood lacks")
        elif ours is None:
            params.note(key, f"{name} is not logged, because Sapwood lacks it")
    names = list(dict.fromkeys(filter(None, found.values())))
    return {"metrics": names} if names else {}


def as_given(value: Any) -> Any:
    return value


def flag(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _FLAGS:
        raise ValueError
    return _FLAGS[word]


def real(value: Any) -> float:
    if math.isnan(number := float(value)):
        raise ValueError
    return number


def integer(value: Any) -> int:
    if not real(value).is_integer():
        raise ValueError
    return int(value) if isinstance(value, Real) else int(real(value))  # type: ignore[call-overload]


def seed(value: Any) -> Any:
    is_generator = isinstance(value, np.random.RandomState | np.random.Generator)
    return int.from_bytes(value.bytes(4), "little") if is_generator else integer(value)


def word(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value.strip().lower()


def items(value: Any) -> list[Any]:
    """From a list, one item, or text with commas and perhaps brackets."""
    if isinstance(value, str):
        return [x.strip() for x in value.strip().strip("()[]").split(",") if x.strip()]
    return list(value) if np.iterable(value) else [value]


def words(value: Any) -> list[str]:
    return list(map(word, items(value)))


def reals(value: Any) -> list[float]:
    return list(map(real, items(value)))


def integers(value: Any) -> list[int]:
    return list(map(integer, items(value)))


def groups(value: Any) -> list[list[Any]]:
    """From lists of columns, or text such as "[0,1],[2]"."""
    if not isinstance(value, str):
        return list(map(list, value))
    inner = re.findall(r"\[[^][]*\]", value)
    if re.sub(r"\[[^][]*\]", "", value).strip("[], "):
        raise ValueError
    return [group for group in map(json.loads, inner) if group]


_READERS: dict[type, Callable[[Any], Any]] = {bool: flag, int: integer, float: real, str: word}
_WANTED: dict[Callable[[Any], Any], str] = {
    flag: "true or false",
    real: "a number",
    integer: "a whole number",
    seed: "a whole number",
    word: "a name",
    words: "a list of names",
    reals: "a list of numbers",
    integers: "a list of whole numbers",
    groups: "lists of columns, such as [[0, 1], [2]]",
}

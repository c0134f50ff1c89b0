"""The API reference is fresh, and the docstrings that it is built from are whole and true."""

import doctest
import inspect
import re
import typing

import pytest

import build_reference as reference
import sapwood
from sapwood._docstrings import declarations
from sapwood._losses import LOSSES
from sapwood._model import ESTIMATOR_CLASSES
from support import cases

PUBLIC = reference.public_objects()
# An inherited docstring counts once.
MEMBERS = dict(
    {
        member.__doc__ or (name, part): (f"{name}.{part}", member)
        for name, kind in PUBLIC.items()
        for part, member in reference.members(kind).items()
    }.values()
)
CALLABLES = {name: x for name, x in (PUBLIC | MEMBERS).items() if callable(x)}

ONLY_IN_PYTHON = {"categorical_features", "device", "estimator", "max_time", "n_jobs", "task"}
ONLY_IN_PYTHON |= {"verbose", "warm_start"}

# test_scikit_learn.py runs the examples of the top-level names, since it also tests the wheel.
EXAMPLES = {
    name: thing.__doc__
    for name, thing in (PUBLIC | MEMBERS).items()
    if ">>>" in (thing.__doc__ or "") and name.removeprefix("sapwood.") not in sapwood.__all__
}


def test_the_pages_are_those_that_the_docstrings_give():
    written = {path.name: path.read_text("utf-8") for path in reference.FOLDER.glob("*.md")}
    fresh = reference.Reference().pages()
    stale = [name for name in written | fresh if written.get(name) != fresh.get(name)]
    assert not stale, "Run `make docs`."


def test_every_public_name_method_and_attribute_is_described():
    summaries = {name: reference.Docstring(x).summary for name, x in (PUBLIC | MEMBERS).items()}
    # A dataclass with no docstring is given its signature for one.
    assert [name for name, text in summaries.items() if not text.endswith(".")] == []


@cases("kind", {name: x for name, x in PUBLIC.items() if isinstance(x, type)})
def test_every_parameter_of_a_constructor_is_described_once(kind):
    doc = reference.Docstring(kind)
    entries = doc.entries("Parameters") or doc.entries("Attributes")
    described = [name for each in entries for name in each.names]
    assert sorted(described) == sorted(each.name for each in reference.parameters(kind))
    assert [each.head for each in entries if not each.text] == []


def test_every_parameter_that_is_described_exists_with_that_default():
    for name, function in CALLABLES.items():
        defaults = {each.name: each.default for each in reference.parameters(function)}
        for entry in reference.Docstring(function).entries("Parameters"):
            assert {x.lstrip("*") for x in entry.names} <= defaults.keys(), name
            if stated := re.search(r"default=([^A-Z].*|True|False)$", entry.kind):
                assert {reference.literal(defaults[x]) for x in entry.names} == {stated[1]}, name


def literal_words(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    return set().union(*map(literal_words, typing.get_args(annotation)))


@pytest.mark.parametrize("kind", ESTIMATOR_CLASSES.values())
def test_a_signature_has_the_names_defaults_and_words_that_the_core_declares(kind):
    signature, declared = inspect.signature(kind).parameters, declarations(kind)
    if kind._family != "stacking":
        assert signature.keys() - ONLY_IN_PYTHON == declared.keys()
    for name, declaration in declared.items():
        default, annotation = signature[name].default, signature[name].annotation
        default = 0 if name == "random_state" and default is None else default
        assert repr(default) == repr(declaration.default), name
        if str not in typing.get_args(annotation):
            assert literal_words(annotation) == set(declaration.words), name


def test_every_estimator_is_registered():
    estimators = {x for x in PUBLIC.values() if reference.is_estimator(x)}
    assert estimators == set(ESTIMATOR_CLASSES.values())


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_a_boosters_docstring_describes_each_of_its_losses(loss):
    doc = reference.Docstring(ESTIMATOR_CLASSES["gradient_boosting", loss.task])
    (entry,) = (each for each in doc.entries("Parameters") if each.head == "loss")
    assert f'"{loss.name}"' in entry.kind
    assert loss.summary in entry.text


@cases("text", EXAMPLES)
def test_the_example_in_the_docstring_runs(text):
    example = doctest.DocTestParser().get_doctest(text, {}, "example", None, None)
    assert doctest.DocTestRunner().run(example).failed == 0

"""The API reference is fresh, and the docstrings that it is built from are whole and true."""

import doctest
import re

import build_reference as reference
import sapwood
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


@cases("text", EXAMPLES)
def test_the_example_in_the_docstring_runs(text):
    example = doctest.DocTestParser().get_doctest(text, {}, "example", None, None)
    assert doctest.DocTestRunner().run(example).failed == 0

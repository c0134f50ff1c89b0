"""Writes the API reference in docs/reference from the docstrings. `make docs` runs it.

Only Sapwood's own docstrings and defaults are read, never an annotation or an inherited text, so
the pages are the same under any version of Python and scikit-learn.
"""

import inspect
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).with_name("reference")
MODULES = ("sapwood", "sapwood.tree", "sapwood.interop", "sapwood.distributed")

# Each page's title, and a pattern for its names. A name goes to the first page that it matches.
TOPICS = {
    "boosting": ("Gradient boosting", r"\.GradientBoosting"),
    "trees": ("Single trees", r"\.(C45|CHAID|DecisionTree|ID3|tree\.)"),
    "ensembles": ("Forests and other ensembles", r"(Classifier|Regressor|Scanner)$"),
    "interop": ("Importing and exporting", r"\.interop\."),
    "fitting": ("Datasets, cross-validation, callbacks and loading", r""),
}

NOTICE = "<!-- `make docs` writes this page from the docstrings. Edit those. -->"
STAR = "A name such as `Bagging*` stands for a whole family: here its classifier and its regressor."
INTRODUCTION = """\
The estimators' [methods](methods.md) and [fitted attributes](attributes.md) have a page each. They
also inherit scikit-learn's own, such as `get_params` and `set_params`. A *table* is
[any input](../input.md). `sapwood.tree` exports the single trees too, and `sapwood.compiled` is
described under [serving](../serving.md#without-the-gil)."""


class Entry(NamedTuple):
    """An item in a section such as Parameters. Its head is the names, or a type that has none."""

    head: str
    kind: str
    text: str

    @property
    def names(self) -> list[str]:
        return self.head.split(", ")


class Docstring:
    """In NumPy's style."""

    def __init__(self, thing: Any) -> None:
        text = inspect.cleandoc(thing.__doc__ or "")
        self.prose, *rest = re.split(r"\n\n(\w+)\n-{3,}\n", text)
        self.sections = dict(zip(rest[::2], rest[1::2], strict=True))
        self.summary = self.prose.partition("\n\n")[0]

    def entries(self, section: str) -> list[Entry]:
        found = re.findall(r"^(\S.*)((?:\n .*)*)", self.sections.get(section, ""), re.MULTILINE)
        parts = ((line.partition(" : "), text) for line, text in found)
        return [Entry(head, kind, " ".join(text.split())) for (head, _, kind), text in parts]


def public_objects() -> dict[str, Any]:
    """By full name. One that two modules export goes under the first."""
    found: dict[str, Any] = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            if (thing := getattr(module, name)) not in found.values():
                found[f"{module.__name__}.{name}"] = thing
    return found


def is_estimator(thing: Any) -> bool:
    return hasattr(thing, "fit")


def members(kind: Any) -> dict[str, Any]:
    """The public methods and properties that Sapwood defines."""
    found = {}
    for name in dir(kind) if inspect.isclass(kind) else []:
        member = getattr(kind, name, None)
        function = member.fget if isinstance(member, property) else member
        if name[0] == "_" or not str(getattr(function, "__module__", "")).startswith("sapwood"):
            continue
        # A stack hides the methods that its final estimator lacks.
        if isinstance(member, property) or not is_estimator(kind) or hasattr(kind(), name):
            found[name] = member
    return found


def methods(kind: Any) -> dict[str, Any]:
    return {name: x for name, x in members(kind).items() if not isinstance(x, property)}


def attributes(kind: Any) -> list[Entry]:
    return Docstring(kind).entries("Attributes") + [
        Entry(name, "", " ".join(Docstring(member).prose.split()))
        for name, member in members(kind).items()
        if isinstance(member, property)
    ]


def parameters(function: Any) -> list[inspect.Parameter]:
    every = inspect.signature(function).parameters.values()
    return [each for each in every if each.name != "self" and each.name[0] != "_"]


def literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)


def signature(name: str, function: Any) -> str:
    words: list[str] = []
    for each in parameters(function):
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        stars = "**" if each.kind is each.VAR_KEYWORD else ""
        default = "" if each.default is each.empty else f"={literal(each.default)}"
        words.append(stars + each.name + default)
    line = f"{name}({', '.join(words)})"
    lines = textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)
    return f"```text\n{lines}\n```"


def markdown(text: str) -> str:
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[docs/\1](../\1)", text.replace("``", "`"))


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(heads: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(x.replace("|", r"\|") for x in row) + " |" for row in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def entry_table(head: str, entries: list[Entry]) -> str:
    rows = ([code(each.names), each.kind, markdown(each.text)] for each in entries)
    return table([head, "Type", "Meaning"], rows) if entries else ""


def outcomes(doc: Docstring) -> Iterator[str]:
    for section in ("Returns", "Raises"):
        for head, kind, text in doc.entries(section):
            what = f"`{head}`, {kind}" if kind else head
            yield markdown(f"**{section}** {what}. {text}".strip())
    if "Examples" in doc.sections:
        yield f"```pycon\n{doc.sections['Examples']}\n```"


def function_blocks(name: str, function: Any) -> list[str]:
    doc = Docstring(function)
    given = entry_table("Parameter", doc.entries("Parameters"))
    return [signature(name, function), markdown(doc.prose), given, *outcomes(doc)]


class Reference:
    """What several estimators share is described once, and linked from the rest."""

    def __init__(self) -> None:
        self._objects = public_objects()
        self._estimators = [x for x in self._objects.values() if is_estimator(x)]
        self._names: dict[str, list[str]] = {page: [] for page in TOPICS}
        for name in self._objects:
            page = next(page for page, (_, pattern) in TOPICS.items() if re.search(pattern, name))
            self._names[page].append(name)
        self._homes: dict[Entry, str] = {}  # a link to where each parameter is described

    def pages(self) -> dict[str, str]:
        """The text of each file, by its name."""
        blocks = {page: self._topic(page) for page in TOPICS}
        blocks |= {"methods": self._methods(), "attributes": self._attributes()}
        return {
            f"{page}.md": "\n\n".join([NOTICE, *filter(None, each)]) + "\n"
            for page, each in (blocks | {"index": self._index()}).items()
        }

    def _link(self, page: str, name: str) -> str:
        short = self._objects[name].__name__
        return f"[`{short}`]({page}.md#{short.lower()})"

    def _index(self) -> Iterator[str]:
        yield from ("# API reference", INTRODUCTION)
        for page, names in self._names.items():
            yield f"## {TOPICS[page][0]}"
            rows = (
                [self._link(page, x), code([x.rpartition(".")[0]]), self._summary(x)] for x in names
            )
            yield table(["Name", "In", "Summary"], rows)

    def _summary(self, name: str) -> str:
        return markdown(Docstring(self._objects[name]).summary)

    def _topic(self, page: str) -> Iterator[str]:
        yield f"# {TOPICS[page][0]}"
        linked: set[str] = set()
        for name in self._names[page]:
            thing = self._objects[name]
            yield f"## {thing.__name__}"
            if is_estimator(thing):
                yield from self._estimator(page, name)
                linked |= methods(thing).keys()
                continue
            yield from function_blocks(name, thing)
            yield entry_table("Attribute", attributes(thing))
            for method, function in methods(thing).items():
                yield f"### {thing.__name__}.{method}"
                yield from function_blocks(method, function)
        yield "\n".join(f"[`{name}`]: methods.md#{name}" for name in sorted(linked))

    def _estimator(self, page: str, name: str) -> Iterator[str]:
        kind, own = self._objects[name], self._link(page, name)
        doc, by_home = Docstring(kind), defaultdict(list)
        for entry in doc.entries("Parameters"):
            by_home[self._homes.setdefault(entry, own)].append(entry)
        yield from (signature(name, kind), markdown(doc.prose))
        yield entry_table("Parameter", by_home.pop(own, []))
        lines = [
            f"- **As in {home}:** {code(x for each in entries for x in each.names)}"
            for home, entries in by_home.items()
        ]
        lines.append("- **Methods:** " + ", ".join(f"[`{x}`]" for x in methods(kind)))
        fitted = sorted(x for each in attributes(kind) for x in each.names)
        lines.append(f"- **[Attributes](attributes.md):** {code(fitted)}")
        yield "\n".join(lines)
        yield from outcomes(doc)

    def _methods(self) -> Iterator[str]:
        yield from ("# The estimators' methods", STAR)
        forms: dict[str, dict[tuple[str, ...], list[Any]]] = defaultdict(lambda: defaultdict(list))
        for kind in self._estimators:
            for name, function in methods(kind).items():
                forms[name][tuple(function_blocks(name, function))].append(kind)
        for name in sorted(forms):
            yield f"## {name}"
            for blocks, kinds in forms[name].items():
                yield from (f"**Of {self._owners(kinds)}:**", *blocks)

    def _attributes(self) -> Iterator[str]:
        yield from ("# Fitted attributes", STAR)
        owners = defaultdict(list)
        for kind in self._estimators:
            for entry in attributes(kind):
                owners[entry].append(kind)
        rows = ([code(x.names), self._owners(owners[x]), markdown(x.text)] for x in sorted(owners))
        yield table(["Attribute", "Of", "Meaning"], rows)

    def _owners(self, kinds: list[Any]) -> str:
        others = [each for each in self._estimators if each not in kinds]
        if not others:
            return "every estimator"
        some, rest = self._abridged(kinds), self._abridged(others)
        return code(some) if len(some) <= len(rest) else f"every estimator but {code(rest)}"

    def _abridged(self, kinds: list[Any]) -> list[str]:
        families = defaultdict(list)
        for kind in self._estimators:
            families[re.sub(r"(Classifier|Regressor|Ranker)$", "*", kind.__name__)].append(kind)
        names: list[str] = []
        for family, whole in families.items():
            some = [each.__name__ for each in whole if each in kinds]
            names += [family] if len(some) == len(whole) > 1 else some
        return names


def main() -> None:
    pages = Reference().pages()
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in pages.items():
        (FOLDER / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()

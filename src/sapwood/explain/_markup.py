"""HTML as a tree of elements. A string is always text, so no name can ever become markup."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

import numpy as np

from sapwood.data._messages import one_line, shortened
from sapwood.data._targets import Doubles

__all__ = ["Element", "Node", "bars", "name", "note", "table", "tag"]

Node: TypeAlias = Element | str | None

_LONGEST_NAME, _LONGEST_TOOLTIP = 60, 600


def tag(kind: str, *children: Node, **attributes: object) -> Element:
    """`kind` may end in classes, as in "p.note". An underscore in an attribute is a hyphen."""
    kind, *classes = kind.split(".")
    element = Element(kind, {k.replace("_", "-"): str(x) for k, x in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + (child or "")
        else:
            element.text = (element.text or "") + (child or "")
    return element


def name(given: object, longest: int = _LONGEST_NAME) -> Element:
    """The user's text, in a <bdi> so that right-to-left text cannot reorder what is around it."""
    text = one_line(given)
    whole = {"title": shortened(text, _LONGEST_TOOLTIP)} if len(text) > longest else {}
    return tag("bdi", shortened(text, longest), **whole)


def note(*children: Node) -> Element:
    return tag("p.note", *children)


def table(kind: str, headings: Sequence[Node], rows: Iterable[Sequence[Node]]) -> Element:
    """Each row's first cell is its heading."""
    body = (
        tag("tr", tag("th", first, scope="row"), *(tag("td", cell) for cell in rest))
        for first, *rest in rows
    )
    head = tag("tr", *(tag("th", heading, scope="col") for heading in headings))
    return tag(f"table.{kind}", tag("thead", head), tag("tbody", *body))


def bars(
    texts: Sequence[str],
    values: Doubles,
    everything: Doubles,
    spreads: Doubles | None = None,
    hue: int = 0,
) -> list[Element]:
    """A column of cells, each with a number and a bar from 0, scaled to cover `everything`."""
    finite = everything[np.isfinite(everything)]
    low, high = finite.min(initial=0), finite.max(initial=0)

    def stretch(kind: str, *ends: float) -> Element:
        left, right = np.clip((np.sort(ends) - low) / ((high - low) or 1) * 100, 0, 100)
        return tag(kind, style=f"left:{left:.1f}%;width:{right - left:.1f}%")

    def cell(text: str, value: float, spread: float) -> Element:
        marks = [stretch("span.zero", 0, 0)]
        if np.isfinite(value + spread):
            marks += [stretch(f"span.fill.hue{hue}", 0, value)]
            marks += [stretch("span.whisker", value - spread, value + spread)] if spread else []
        figure = tag("span.figure", text, style=f"width:{max(map(len, texts))}ch")
        return tag("span.bar", figure, tag("span.track", *marks, aria_hidden="true"))

    return list(map(cell, texts, values, np.zeros(len(values)) if spreads is None else spreads))

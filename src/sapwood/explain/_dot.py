"""Writes a tree diagram in Graphviz's DOT language."""

from sapwood.explain._diagram import FAINT_INK, INK, TreeDiagram


def dot_of(
    diagram: TreeDiagram, font: str = "helvetica", rotate: bool = False, align_leaves: bool = False
) -> str:
    """A box is named by its node's number, so that callers can find it and restyle it."""
    common = f'fontname={_quoted([font])}, fontsize=11, color="{FAINT_INK}", fontcolor="{INK}"'
    lines = [f"ordering=out; rankdir={'LR' if rotate else 'TB'}; ranksep=0.3;"]
    if diagram.title:
        lines += [f"label={_quoted(diagram.title)}; labelloc=t; fontname={_quoted([font])};"]
    lines += [f"node [{common}, shape=box];", f"edge [{common}, arrowsize=0.6];"]
    names = [f"more{x.parent}" if x.number is None else str(x.number) for x in diagram.boxes]
    for name, box in zip(names, diagram.boxes, strict=True):
        style = "filled" + ",rounded" * diagram.style.rounded + ",dashed" * box.is_faint
        label = _quoted(box.heading + box.details)
        lines.append(f'{name} [label={label}, style="{style}", fillcolor="{box.colour}"];')
        if box.depth:
            branch = _quoted([f" {line} " for line in box.branch])  # padded, to clear the edge
            lines.append(f"{names[box.parent]} -> {name} [label={branch}];")
    if align_leaves:
        parents = {box.parent for box in diagram.boxes[1:]}
        leaves = (name for place, name in enumerate(names) if place not in parents)
        lines.append(f"{{rank=same; {' '.join(leaves)}}}")
    return "digraph Tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _quoted(lines: list[str]) -> str:
    """Graphviz expands backslash escapes and HTML entities even in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'

"""A sketch in Graphviz's DOT language."""

from sapwood.explain._sketch import FAINT_INK, INK, Sketch


def dot_of(
    sketch: Sketch, font: str = "helvetica", rotate: bool = False, leaves_parallel: bool = False
) -> str:
    common = f'fontname={_quoted([font])}, fontsize=11, color="{FAINT_INK}", fontcolor="{INK}"'
    lines = [
        f"graph [{common}, ordering=out, rankdir={'LR' if rotate else 'TB'}, ranksep=0.3, "
        f"labelloc=t, label={_quoted(sketch.title)}];",
        f"node [{common}, shape=box];",
        f"edge [{common}, arrowsize=0.6];",
    ]
    for place, box in enumerate(sketch.boxes):
        style = "filled" + ",rounded" * sketch.style.rounded + ",dashed" * box.is_faint
        label = _quoted(box.heading + box.details)
        lines.append(f'{place} [label={label}, style="{style}", fillcolor="{box.colour}"];')
        if place:
            branch = _quoted([f" {line} " for line in box.branch])  # clear of the edges
            lines.append(f"{box.parent} -> {place} [label={branch}];")
    if leaves_parallel:
        leaves = set(range(len(sketch.boxes))) - {box.parent for box in sketch.boxes}
        lines.append(f"{{rank=same; {' '.join(map(str, sorted(leaves)))}}}")
    return "digraph Tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _quoted(lines: list[str]) -> str:
    """Graphviz expands backslash escapes and HTML entities even in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'

"""Places a tree's boxes so that none overlap, with each parent centred above its children."""

from collections.abc import Sequence

import numpy as np

from sapwood.data._targets import Doubles


def centres(parents: Sequence[int], widths: Doubles) -> Doubles:
    """The x of each box's centre, with the left edge at 0. Boxes are in breadth-first order.

    As in Reingold and Tilford's method, a subtree keeps its contour: its left and right edge at
    each depth. Siblings are pushed together until their contours touch.
    """
    children: list[list[int]] = [[] for _ in parents]
    for box in range(1, len(parents)):
        children[parents[box]].append(box)
    places = np.zeros(len(parents))  # relative to the parent, until the last loop
    outlines: dict[int, Doubles] = {}
    for box in reversed(range(len(parents))):
        below = np.empty((0, 2))
        for child in children[box]:
            own = outlines.pop(child)
            if both := min(len(below), len(own)):
                places[child] = (below[:both, 1] - own[:both, 0]).max()
            own += places[child]
            beside = np.column_stack([below[:both, 0], own[:both, 1]])
            below = np.vstack([beside, below[both:], own[both:]])
        middle = places[children[box][-1]] / 2 if children[box] else 0
        places[children[box]] -= middle
        outlines[box] = np.vstack([[-widths[box] / 2, widths[box] / 2], below - middle])
    places[0] = -outlines[0].min()
    for box in range(1, len(parents)):
        places[box] += places[parents[box]]
    return places

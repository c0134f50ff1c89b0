"""A model as a Treelite model. The package treelite is imported only when that is asked for."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from sapwood.interop._contents import Blend, Contents, DerivedColumn, Link, contents_of
from sapwood.interop._lowering import lowered_trees
from sapwood.interop._to_json import described_features, described_transform
from sapwood.interop._transforms import (
    Calendar,
    CrossFeatures,
    DateDifference,
    SeenValues,
    TargetStatistics,
    TextFeatures,
    refuse_text,
)
from sapwood.interop._unfolding import (
    MOST_ADDED,
    MOST_ADDED_TO_A_TREE,
    LevelTest,
    NumberTest,
    PlainTree,
    TooLargeError,
    unfolded,
)

if TYPE_CHECKING:
    import treelite

_POSTPROCESSORS = {
    Link.IDENTITY: "identity",
    Link.LOGISTIC: "sigmoid",
    Link.SOFTMAX: "softmax",
    Link.SAMME: "softmax",
    Link.EXPONENTIAL: "exponential",
    Link.LOGISTIC_EACH: "sigmoid",
}


def to_treelite(model: Any, *, derived_inputs: bool = False) -> "treelite.Model":
    """Write a fitted model as a Treelite model, in doubles.

    Treelite reads a matrix of numbers. A category is its place among the column's levels, and a
    time is its nanoseconds less the column's origin. The result's ``attributes["features"]`` has
    both, and docs/exporting.md shows how to use them.

    Parameters
    ----------
    model : fitted estimator
    derived_inputs : bool, default=False
        Treelite cannot compute calendar parts, the days between dates, or whether a numeric id was
        seen in training. If True, those that the trees use are further columns of the matrix, which
        you supply. ``attributes["derived"]`` describes them. If False, such a model is refused.

    Raises
    ------
    ValueError
        If the model needs an offset or text features, or is more than a sum or a mean of trees that
        send each row one way, or if the copies of subtrees that it needs would be too many.

    Examples
    --------
    >>> import numpy as np, sapwood, treelite
    >>> from sapwood.interop import to_treelite
    >>> model = sapwood.DecisionTreeRegressor().fit([[1], [2]], [10, 20])
    >>> treelite.gtil.predict(to_treelite(model), np.array([[2.0]]))
    array([[[20.]]])
    """
    try:
        from treelite import model_builder
    except ImportError as error:
        raise ImportError("This export needs treelite: pip install 'sapwood[treelite]'") from error

    contents = contents_of(model)
    _require_expressible(contents)
    given = [x for x in contents.used_derived() if _must_be_given(contents, x, derived_inputs)]
    layout, names = _Layout(contents), contents.derived_names()
    derived = [
        described_transform(contents.transforms[x.transform])
        | {"name": names[x], "output": x.output}
        for x in given
    ]
    builder = model_builder.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=model_builder.Metadata(len(contents.features) + len(given), **layout.metadata()),
        tree_annotation=model_builder.TreeAnnotation(len(layout.places), *layout.annotation()),
        postprocessor=model_builder.PostProcessorFunc(layout.postprocessor),
        base_scores=layout.spread(contents.base_scores * contents.softmax_scale, 0).tolist(),
        attributes={"features": described_features(contents), "derived": derived},
    )
    try:
        for tree in unfolded(contents, lowered_trees(contents), given):
            _add_tree(builder, tree, layout)
    except TooLargeError:
        cause, setting = "surrogates", "max_surrogates=0"
        if any(isinstance(x, TargetStatistics) for x in contents.transforms):
            cause, setting = "category statistics", "category_statistics=False"
        elif any(isinstance(x, SeenValues) for x in contents.transforms):
            cause, setting = "seen values", 'validation="shuffle"'
        _refuse(
            f"test of several columns, and the copies of subtrees that the model's {cause} need "
            f"would add over {MOST_ADDED_TO_A_TREE:,} nodes to a tree or {MOST_ADDED:,} in all",
            f", or fit with {setting}",
        )
    return builder.commit()


def _refuse(lack: str, other_way: str = "") -> NoReturn:
    raise ValueError(
        f"This model cannot be exported to Treelite, which has no {lack}. "
        f"Export it with to_onnx or to_sql{other_way}."
    )


def _must_be_given(contents: Contents, column: DerivedColumn, may_be_given: bool) -> bool:
    """Whether a derived column cannot be unfolded into tests on the inputs."""
    match contents.evaluated(column.transform):
        case TargetStatistics():
            return False
        case TextFeatures(columns):
            refuse_text("Treelite", contents.features[columns[0]].name)
        case Calendar() | DateDifference():
            kind, setting = "calendar features", "calendar_features=False"
        case CrossFeatures():
            kind, setting = "cross features", "cross_features=False"
        case SeenValues():
            kind, setting = "seen values", 'validation="shuffle"'
    if not may_be_given:
        _refuse(
            f"way to compute {kind}, such as {contents.derived_names()[column]}",
            f", or supply those columns and give derived_inputs=True, or fit with {setting}",
        )
    return True


def _require_expressible(contents: Contents) -> None:
    if contents.needs_offset:
        _refuse("input for the offset that the model was fitted with")
    if contents.parts:
        _refuse("models that read the outputs of others")
    if contents.slopes.any() or not contents.tree_weights:
        _refuse("linear terms, and needs at least one tree")
    if contents.blend == Blend.MEDIAN:
        _refuse("weighted median of trees")
    if contents.link == Link.SORTED and contents.outputs > 1:
        _refuse("way to put several quantiles in order", ", or fit a model for each quantile")


class _Layout:
    """Treelite's outputs are a matrix of targets by classes, with zeros to fill short rows."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.has_classes = bool(contents.classes) and not contents.is_logistic
        targets = contents.probabilities_by_target()
        if not self.has_classes:
            targets = list(np.arange(contents.outputs)[:, None])
        self.sizes = list(map(len, targets))
        self.shape = len(targets), max(self.sizes)
        self.cells = np.zeros(contents.outputs, np.intp)  # each output's, counted along the rows
        for target, own in enumerate(targets):
            self.cells[own] = target * self.shape[1] + np.arange(len(own))
        # Each tree's one output, or -1 for all the trees if any has several.
        spans = [(nodes.first_output, nodes.values.shape[1]) for nodes in contents.trees()]
        self.has_vectors = any(width > 1 for _, width in spans)
        self.places = [-1 if self.has_vectors else int(self.cells[first]) for first, _ in spans]
        # Treelite can divide only by the number of trees.
        self.averages = contents.blend != Blend.SUM
        self.scale = contents.softmax_scale * (
            len(spans) / contents.divisor if self.averages else 1
        )
        self.postprocessor = _POSTPROCESSORS.get(contents.link, "identity")
        if self.has_classes and contents.link == Link.IDENTITY:
            self.postprocessor = "identity_multiclass"

    def metadata(self) -> dict[str, Any]:
        task = "kLearningToRank" if "max_rank" in self.contents.model.settings() else "kRegressor"
        if self.contents.classes:
            task = "kMultiClf" if self.has_classes else "kBinaryClf"
        return {
            "task_type": task,
            "average_tree_output": self.averages,
            "num_target": self.shape[0],
            "num_class": self.sizes,
            "leaf_vector_shape": self.shape if self.has_vectors else (1, 1),
        }

    def annotation(self) -> tuple[list[int], list[int]]:
        """Each tree's target and class, where -1 means all of several."""
        whole = [-1 if size > 1 else 0 for size in self.shape]
        pairs = [whole if self.has_vectors else divmod(x, self.shape[1]) for x in self.places]
        return [target for target, _ in pairs], [label for _, label in pairs]

    def spread(self, values: Any, first_output: int) -> Any:
        """Puts each of the last axis's outputs in its cell."""
        cells = np.zeros((*values.shape[:-1], self.shape[0] * self.shape[1]))
        cells[..., self.cells[first_output : first_output + values.shape[-1]]] = values
        return cells


def _add_tree(builder: Any, tree: PlainTree, layout: _Layout) -> None:
    if tree.lowered.shares_rows:
        _refuse("way to share a row among branches, as C4.5 does where a value is missing")
    values = tree.lowered.values.toarray() * layout.scale
    leaves = (
        layout.spread(values, tree.lowered.first_output) if layout.has_vectors else values[:, 0]
    )
    builder.start_tree()
    for key, node in enumerate(tree.nodes):
        builder.start_node(key)
        children = {"left_child_key": key + 1, "right_child_key": tree.right.get(key)}
        if isinstance(node, NumberTest):
            builder.numerical_test(
                node.column,
                node.threshold,
                default_left=node.missing_goes_left,
                opname="<=",
                **children,
            )
        elif isinstance(node, LevelTest):
            builder.categorical_test(
                node.column,
                default_left=False,
                category_list=node.levels(),
                category_list_right_child=False,
                **children,
            )
        else:
            builder.leaf(leaves[node].tolist())
        builder.end_node()
    builder.end_tree()

"""A model as ONNX. The package onnx is imported only when that is asked for."""

from typing import TYPE_CHECKING, Any

from sapwood.interop._contents import contents_of

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any) -> "onnx.ModelProto":
    """Write a fitted model as an ONNX graph of ``ai.onnx.ml`` 5 `TreeEnsemble` nodes, in doubles.

    The graph has a vector input for each column, under its name: doubles, strings, or for times
    their nanoseconds as int64. If the columns were all plain numbers with no names, it has one
    matrix, ``X``. A booster that was fitted with an offset has a last input, ``offset``. The graph
    gives ``label`` and ``probabilities``, or for a regressor ``prediction``. docs/exporting.md has
    the details.

    Raises
    ------
    ValueError
        If the model uses text features, a column's values are beyond 64-bit integers, or the graph
        would pass 2 GB.

    Examples
    --------
    >>> import onnxruntime, pandas as pd, sapwood
    >>> from sapwood.interop import to_onnx
    >>> model = sapwood.C45Classifier().fit(pd.DataFrame({"sky": ["rain", "sun"] * 2}), [0, 1] * 2)
    >>> session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    >>> session.run(["label"], {"sky": ["sun"]})[0].tolist()
    [1]
    """
    from sapwood.interop._onnx_model import graph_of

    return graph_of(contents_of(model)).model

"""Single trees: ID3, C4.5, CART and CHAID."""

from sapwood.tree._cart import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.tree._chaid import CHAIDClassifier, CHAIDRegressor
from sapwood.tree._export import export_graphviz, export_text, plot_tree
from sapwood.tree._quinlan import C45Classifier, ID3Classifier

__all__ = [
    "C45Classifier",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "export_graphviz",
    "export_text",
    "plot_tree",
]

"""Sapwood: fast tree learning on the table you have, with the same model everywhere."""

from importlib.metadata import version as _version

from sapwood import _dask
from sapwood._dataset import Dataset
from sapwood._load import load
from sapwood.distributed._backend import DaskBackend as _DaskBackend
from sapwood.ensemble._adaboost import AdaBoostClassifier, AdaBoostRegressor
from sapwood.ensemble._bagging import BaggingClassifier, BaggingRegressor
from sapwood.ensemble._boosting import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood.ensemble._custom import Metric
from sapwood.ensemble._cv import CVResult, cv
from sapwood.ensemble._deep_forest import DeepForestClassifier, DeepForestRegressor
from sapwood.ensemble._forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sapwood.ensemble._progress import Checkpoint, Progress
from sapwood.ensemble._ranker import GradientBoostingRanker
from sapwood.ensemble._scanner import MultiGrainedScanner
from sapwood.ensemble._stacking import StackingClassifier, StackingRegressor
from sapwood.tree._cart import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.tree._chaid import CHAIDClassifier, CHAIDRegressor
from sapwood.tree._quinlan import C45Classifier, ID3Classifier

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "C45Classifier",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "CVResult",
    "Checkpoint",
    "Dataset",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DeepForestClassifier",
    "DeepForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRanker",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "Metric",
    "MultiGrainedScanner",
    "Progress",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "StackingClassifier",
    "StackingRegressor",
    "cv",
    "load",
]
__version__ = _version("sapwood")

_dask.backend = _DaskBackend()

# Pickles name a class by its module. Naming this one leaves the private modules free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__

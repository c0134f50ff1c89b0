"""Other libraries' models and parameters in Sapwood, and Sapwood's models in other formats."""

from sapwood.interop._from_lightgbm import from_lightgbm
from sapwood.interop._from_sklearn import from_sklearn
from sapwood.interop._from_xgboost import from_xgboost
from sapwood.interop._lightgbm_params import params_from_lightgbm
from sapwood.interop._to_json import to_json
from sapwood.interop._to_onnx import to_onnx
from sapwood.interop._to_sql import to_sql
from sapwood.interop._to_treelite import to_treelite
from sapwood.interop._xgboost_params import params_from_xgboost

__all__ = [
    "from_lightgbm",
    "from_sklearn",
    "from_xgboost",
    "params_from_lightgbm",
    "params_from_xgboost",
    "to_json",
    "to_onnx",
    "to_sql",
    "to_treelite",
]

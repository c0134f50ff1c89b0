"""Other libraries' models and parameters in Sapwood, and Sapwood's models in other formats."""

from sapwood.interop._lightgbm_params import params_from_lightgbm
from sapwood.interop._xgboost_params import params_from_xgboost

__all__ = [
    "params_from_lightgbm",
    "params_from_xgboost",
]

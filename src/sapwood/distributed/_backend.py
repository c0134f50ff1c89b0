"""The implementation of `sapwood._dask.Backend`.

Each method imports what it needs when it is called. So importing Sapwood does not import Dask, and
predicting does not import `distributed`.
"""

from typing import Any


class DaskBackend:
    def by_partition(self, *arguments: Any) -> Any:
        from sapwood.distributed._lazy import by_partition

        return by_partition(*arguments)

    def with_predictions(self, *arguments: Any) -> list[Any]:
        from sapwood.distributed._lazy import with_predictions

        return with_predictions(*arguments)

    def compute_together(self, values: list[Any]) -> list[Any]:
        from sapwood.distributed._graphs import computed, simplified

        return computed(simplified(values))

    def fit_replicated(self, *arguments: Any) -> Any:
        from sapwood.distributed._replicated import fit_replicated

        return fit_replicated(*arguments)

    def boosting_fit(self, *arguments: Any) -> Any:
        from sapwood.distributed._boosting import ClusterFit

        return ClusterFit(*arguments)

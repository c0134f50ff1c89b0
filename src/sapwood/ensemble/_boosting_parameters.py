"""The types of the boosters' arguments, and what Python adds to the core's text for them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from sapwood import compiled
from sapwood._docstrings import Argument
from sapwood._losses import LOSSES, METRICS
from sapwood._model import Task
from sapwood.ensemble._custom import Metric

Auto: TypeAlias = Literal["auto"]
Loss: TypeAlias = Callable[..., tuple[Any, Any]] | compiled.Loss
Booster: TypeAlias = Literal["tree", "dart", "linear"]
Effort: TypeAlias = Literal["fast", "auto", "best"]
Crosses: TypeAlias = Sequence[Any] | bool | Auto
Members: TypeAlias = Sequence[Mapping[str, Any]] | Auto | None
Limit: TypeAlias = int | Auto | None
Policy: TypeAlias = Literal["auto", "depthwise", "leafwise", "symmetric"]
Strategy: TypeAlias = Literal["auto", "one_output_per_tree", "multi_output_tree"]
Method: TypeAlias = Literal["hist", "approx", "exact"]
Monotone: TypeAlias = Sequence[int] | Mapping[Any, int] | None
Interactions: TypeAlias = (
    Sequence[Any] | Mapping[str, Any] | Literal["pairwise", "no_interactions"] | None
)
Metrics: TypeAlias = str | Metric | Sequence[str | Metric] | None

_CUSTOM_LOSS = {
    "regression": "A function ``loss(y_true, raw_score)`` gives each row's gradient and Hessian.",
    "classification": "A function ``loss(y_true, raw_score)`` gives each row's gradient and "
    "Hessian. It gets the classes numbered from 0, and its scores become probabilities as those of "
    "log loss do.",
    "ranking": "A function ``loss(y_true, raw_score, qid=...)`` gives each row's gradient and "
    "Hessian.",
}


def boosting_arguments(task: Task) -> dict[str, Argument]:
    """The losses and metrics are listed from the core's tables."""
    losses = [f'"{x.name}": {x.summary}' for x in LOSSES.values() if x.task == task]
    metrics = ", ".join(
        f'"{name}"' + " (two classes only)" * metric.needs_two_classes
        for name, metric in METRICS.items()
        if metric.task == task
    )
    cutoff = ' "ndcg@5" or "map@5" scores only the top 5 positions.' * (task == "ranking")
    return {
        "loss": Argument(["callable"], " ".join([*losses, _CUSTOM_LOSS[task]])),
        "metrics": Argument(["Metric"], f"The others are {metrics}, and any `Metric`.{cutoff}"),
        "id_feature": Argument(["str"], "It is given by name, or by position."),
        "warm_start": Argument(
            ["bool"], "Whether `fit` adds rounds to the fitted model, on the same rows or new ones."
        ),
        "max_time": Argument(
            ["float > 0"], "Seconds, from the start of `fit`, after which no new round is begun."
        ),
        "device": Argument(
            ["str"],
            'Where to train: "cpu", "cuda" for the GPU that holds X or else the current one, or '
            'one GPU such as "cuda:1". It never changes the model. Prediction runs wherever its '
            "input is.",
        ),
    }

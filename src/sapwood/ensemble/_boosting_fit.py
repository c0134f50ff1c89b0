"""One boosting fit in this process, from the caller's rows to a booster that is ready to step."""

from typing import Any, NamedTuple, Protocol

from sapwood import _core
from sapwood._model import Fitted
from sapwood._settings import Value
from sapwood.data._examples import Given, HoldOut
from sapwood.data._workers import Workers
from sapwood.ensemble._boosting_plan import Notes, Plan
from sapwood.ensemble._pilot import run_pilot
from sapwood.ensemble._progress import Stepper


class Rows(NamedTuple):
    X: Any
    per_row: dict[str, Any]  # y, sample_weight, offset and qid


class Settled(NamedTuple):
    """What the trials decided. A fit that is taken up again need not repeat them."""

    given: dict[str, Value]
    notes: Notes | None


class Fit(Protocol):
    settled: Settled
    workers: Workers  # those that run the loop over rounds

    @property
    def booster(self) -> Stepper: ...

    def model(self) -> _core.Model:
        """Every worker must ask for it."""

    def snapshot(self) -> _core.Model:
        """One may ask for this alone. Among several, it then lacks the errors for intervals."""


class LocalFit:
    """`resumed` has rounds of this same fit, which are kept."""

    def __init__(
        self,
        plan: Plan,
        training: Given,
        validation: Given | None,
        earlier: Fitted | None,
        settled: Settled | None = None,
        resumed: _core.Model | None = None,
    ) -> None:
        held: Given | HoldOut | None = validation
        if validation is None and plan.settings["early_stopping"]:
            held = HoldOut(plan.settings["validation_fraction"], plan.settings["random_state"])
        notes = settled.notes if settled else None
        if settled:
            plan.settle(settled.given)
        elif plan.needs_pilot and not isinstance(held, HoldOut):
            notes = run_pilot(plan, training, validation)
        self.settled = Settled(plan.given | {"n_estimators": plan.settings["n_estimators"]}, notes)
        self.workers = training.table.workers
        self._run = plan.start(training, held, earlier, resumed)
        self.booster = self._run.booster

    def model(self) -> _core.Model:
        return self._run.model(self.settled.notes)

    def snapshot(self) -> _core.Model:
        run = self._run if self.workers.size == 1 else self._run._replace(validation=None)
        return run.model(self.settled.notes)


def read_rows(plan: Plan, training: Rows, validation: Rows | None) -> tuple[Given, Given | None]:
    given = plan.rows(training.X, **training.per_row)
    return given, plan.rows(validation.X, "_val", **validation.per_row) if validation else None

"""Several boosting fits, each with rows of its own held out, that step like one."""

import numpy as np

from sapwood.ensemble._boosting_plan import Run


class Folds:
    def __init__(self, runs: list[Run], patience: float) -> None:
        self.runs, self._patience = runs, patience
        self._boosters = [run.booster for run in runs]
        self._sign = -1 if self._boosters[0].higher_is_better() else 1
        self.best = np.inf  # the first metric's mean, negated if higher is better
        self.best_round = 0
        self.by_round: list[list[list[float]]] = []  # by fold and metric

    def rounds_done(self) -> int:
        return len(self.by_round)

    def finished(self) -> bool:
        return (
            self._boosters[0].finished() or self.rounds_done() - self.best_round >= self._patience
        )

    def step(self) -> None:
        for booster in self._boosters:
            booster.step()
        self.by_round.append([[value for _, value in each.figures()] for each in self._boosters])
        value = self._sign * self.figures()[0][1]
        if value < self.best or not self.best_round:
            self.best, self.best_round = min(self.best, value), self.rounds_done()

    def figures(self) -> list[tuple[str, float]]:
        names = [name for name, _ in self._boosters[0].figures()]
        return list(zip(names, np.mean(self.by_round[-1], axis=0).tolist(), strict=True))

"""The commands and their options. _training and _model_commands implement them."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Exit, Option, Typer

import sapwood
from sapwood.cli import _model_commands, _training
from sapwood.cli._console import reporting, say
from sapwood.cli._dialect import Dialect
from sapwood.cli._lightgbm import run_config
from sapwood.cli._model_commands import Export
from sapwood.cli._models import FAMILIES, Task
from sapwood.cli._out_of_core import OutOfCore
from sapwood.cli._reading import Roles

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _columns(text: str, *names: str) -> Any:
    return Option(*names, help=text, metavar="COL")


Columns: TypeAlias = list[str] | None
Data = Annotated[
    Path,
    Argument(metavar="DATA", help="CSV, TSV, LibSVM, Parquet or a folder of it; - for a pipe."),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A file to write, not standard output.")
]
Target = Annotated[Columns, _columns("The column to predict. May be repeated.", "--target", "-t")]
Weight = Annotated[str | None, _columns("Each row's weight.")]
Query = Annotated[str | None, _columns("Each row's query, for ranking.")]
Offset = Annotated[Columns, _columns("Added to a booster's raw scores; one for each score.")]
Ignore = Annotated[Columns, _columns("Leave it out. May be repeated.")]


@dataclass(frozen=True)
class RoleOptions:
    target: Target = None
    weight: Weight = None
    query: Query = None
    offset: Offset = None
    ignore: Ignore = None

    def roles(self, **more: Columns | str) -> Roles:
        given = vars(self) | more
        return Roles(**{k: [x] if isinstance(x, str) else x or () for k, x in given.items()})


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        str, Option("--model", "-m", metavar="NAME", help=f"One of {', '.join(FAMILIES)}.")
    ] = FAMILIES[0]
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="An estimator's argument. May be repeated."),
    ] = None
    task: Annotated[Task | None, Option(help="By default it is inferred.")] = None
    categorical: Annotated[Columns, _columns("Its values are categories. May be repeated.")] = None
    numeric: Annotated[Columns, _columns("Its values are numbers. May be repeated.")] = None
    group: Annotated[
        str | None, _columns("Each row's group, which is held out whole and not learnt from.")
    ] = None
    time: Annotated[str | None, _columns("Each row's time. Later rows are held out.")] = None
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the model and the hold-out.")
    ] = 0
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False

    def job(self, data: Path, role_options: RoleOptions, dialect: Dialect) -> _training.Job:
        roles = role_options.roles(
            categorical=self.categorical, numeric=self.numeric, group=self.group, time=self.time
        )
        settings = self.settings or []
        return _training.Job(
            data, dialect, roles, self.model, self.task, settings, self.seed, self.quiet
        )


def _command(function: Callable[..., None]) -> None:
    """Registers a command. Typer has no option groups, so each dataclass is expanded to fields."""
    parameters = inspect.signature(function).parameters.values()
    groups = {
        x.name: x.annotation
        for x in parameters
        if x.annotation in (RoleOptions, ModelOptions, OutOfCore, Dialect)
    }

    def fields(group: type) -> list[inspect.Parameter]:
        return list(inspect.signature(group).parameters.values())

    @functools.wraps(function)
    def run(**given: Any) -> None:
        with reporting():
            for name, group in groups.items():
                given[name] = group(**{x.name: given.pop(x.name) for x in fields(group)})
            function(**given)

    spread = [y for x in parameters for y in (fields(x.annotation) if x.name in groups else [x])]
    spread = [x.replace(kind=x.KEYWORD_ONLY) for x in spread]
    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {x.name: x.annotation for x in spread}
    app.command(function.__name__.rstrip("_"))(run)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"sapwood {sapwood.__version__}")
        raise Exit


@app.callback()
def _sapwood(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train tree models on a file, and use them.

    To run a LightGBM configuration: sapwood config=train.conf [key=value ...]
    """


@_command
def train(
    data: Data,
    *,
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model.")],
    role_options: RoleOptions,
    model_options: ModelOptions,
    holdout: Annotated[
        float | None, Option(help="The share of rows to score on: 0.2, or 0 for no score.")
    ] = None,
    valid: Annotated[Path | None, Option(help="A file to score on, and to stop early by.")] = None,
    out_of_core: OutOfCore,
    dialect: Dialect,
) -> None:
    """Train a model on all the rows, and say how well it does."""
    _training.train(
        replace(model_options.job(data, role_options, dialect), out_of_core=out_of_core),
        output,
        holdout,
        valid,
    )


@_command
def predict(
    model: Model,
    data: Data,
    *,
    output: Output = None,
    keep: Annotated[Columns, _columns("Copy it to the output. May be repeated.")] = None,
    interval: Annotated[
        float | None, Option(help="Add bounds that hold this share of a regressor's targets.")
    ] = None,
    shap: Annotated[bool, Option("--shap", help="Add each column's SHAP value.")] = False,
    offset: Offset = None,
    ignore: Ignore = None,
    dialect: Dialect,
) -> None:
    """Write a model's predictions as CSV."""
    roles = Roles(keep=keep or (), offset=offset or (), ignore=ignore or ())
    _model_commands.predict(
        model, data, dialect, roles, output=output, interval=interval, shap=shap
    )


@_command
def evaluate(model: Model, data: Data, role_options: RoleOptions, dialect: Dialect) -> None:
    """Score a model on rows whose targets are known."""
    _model_commands.evaluate(model, data, dialect, role_options.roles())


@_command
def cv(
    data: Data,
    *,
    role_options: RoleOptions,
    model_options: ModelOptions,
    folds: Annotated[int, Option(min=2, metavar="N", help="The number of folds.")] = 5,
    dialect: Dialect,
) -> None:
    """Cross-validate a model."""
    _training.cross_validate(model_options.job(data, role_options, dialect), folds)


@_command
def inspect_(model: Model) -> None:
    """Show a model's classes, summary, importances and settings."""
    _model_commands.inspect(model)


@_command
def export(
    model: Model,
    output: Output = None,
    kind: Annotated[
        Export | None, Option("--format", "--to", help="By default, from the output's suffix.")
    ] = None,
    table: Annotated[str | None, Option(help="SQL: the table to read, if not 'data'.")] = None,
    offset: Annotated[
        Columns, _columns("SQL: holds a booster's offset; one for each score.")
    ] = None,
    tree: Annotated[
        int | None, Option(min=0, metavar="N", help="Text and dot: only this tree.")
    ] = None,
) -> None:
    """Write a model in another format."""
    _model_commands.export(model, kind, output, table, offset or (), tree)


def main(arguments: Sequence[str] | None = None) -> None:
    """Always ends by raising SystemExit."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if words and "=" in words[0] and not words[0].startswith("-"):
            with reporting():
                run_config(words)
            sys.exit(0)
        app(words, prog_name="sapwood")
    except KeyboardInterrupt:
        sys.exit(130)

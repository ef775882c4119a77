"""The commands and their options."""

import shlex
from pathlib import Path
from typing import Annotated

import attrs
import typer
from typer import Argument, Option

import treedsl as td
from treedsl.cli import problems
from treedsl.cli.learners import default_learner, read_learner, report_cross_validation
from treedsl.cli.messages import DIFFERENT, for_the_shell, note, option
from treedsl.cli.output import PICTURES, View, check_output, emit, picture, predictions, view
from treedsl.cli.sheet import Dialect, open_sheet
from treedsl.errors import TreeDSLError
from treedsl.model.base import Model

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[Path, Argument(help="A CSV, TSV or Parquet file.")]
ModelFile = Annotated[Path, Argument(help="A file that holds a tree, an ensemble or a run.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to this file.")
]
Weights = Annotated[str | None, Option(metavar="COL", help="The column of row weights.")]
AsText = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Take a column as text in which case matters. Repeatable."),
]
Delimiter = Annotated[
    str | None, Option(metavar="CHAR", help=r"What separates cells, such as ';' or '\t'.")
]
Decimal = Annotated[str, Option(metavar="CHAR", help="The decimal mark: '.' or ','.")]
Encoding = Annotated[str, Option(metavar="NAME", help="utf-8, utf-16 or latin-1.")]
Skip = Annotated[int, Option(min=0, metavar="N", help="The number of lines above the header.")]


def _version(asked: bool) -> None:
    if asked:
        emit(td.__version__)
        raise typer.Exit


@app.callback()
def treedsl(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn decision trees from tables, and read, use and check them."""


def _load(path: Path) -> object:
    if {".csv", ".tsv", ".parquet"} & {path.suffix.lower()}:
        raise TreeDSLError(f"expected a file written by treedsl fit, but {path} is a table.")
    return td.load(path)


def _model(path: Path) -> Model:
    value = _load(path)
    model = value.model if isinstance(value, td.Run) else value
    if not isinstance(model, Model):
        raise TreeDSLError(f"{path} holds a learner. Fit it first, with treedsl fit --learner.")
    return model


def _size(model: Model) -> str:
    if isinstance(model, td.Ensemble):
        return f"an ensemble of {len(model.trees):,} trees"
    assert isinstance(model, td.Tree)
    return f"a tree of depth {model.depth} with {model.n_leaves:,} leaves"


@app.command()
def fit(
    data: Data,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    learner: Annotated[
        str | None,
        Option(
            metavar="EXPR_OR_FILE",
            help="Such as c45, '(random-forest 50)' or 'cart (stop (max-depth 3))'. "
            "By default, CART pruned by cross-validation.",
        ),
    ] = None,
    weights: Weights = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")
    ] = None,
    text: AsText = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="For folds and random draws.")] = 0,
    record: Annotated[
        bool, Option("--record", help="Write a run, which verify can check.")
    ] = False,
    output: Output = None,
    delimiter: Delimiter = None,
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8",
    skip: Skip = 0,
) -> None:
    """Learn a model that predicts one column from the others."""
    check_output(output, data, learner)
    if output and output.suffix.lower() in PICTURES:
        raise TreeDSLError(
            f"fit writes text. For a picture, then run: treedsl show ... -o {output}"
        )
    given = None if learner is None else read_learner(learner)
    dialect = Dialect(delimiter, decimal, encoding, skip)
    with open_sheet(data, dialect) as sheet:
        rows = problems.for_fitting(sheet, target, weights, drop or (), text or ())
    chosen = default_learner(rows.y) if given is None else given
    result = (td.record if record else td.fit)(
        chosen, rows.X, rows.y, weights=rows.weights, seed=seed
    )
    emit(td.dumps(result), output)
    model = result.model if isinstance(result, td.Run) else result
    note(f"Fitted {_size(model)} to {len(rows.y):,} rows and {len(rows.X):,} columns.")
    if given is None:
        report_cross_validation(chosen, rows, seed)
    if record and output:
        command, usual = shlex.join(["verify", str(output), str(data)]), attrs.asdict(Dialect())
        options = (option(f"--{k}", v) for k, v in attrs.asdict(dialect).items() if v != usual[k])
        note(" ".join(["To check it: treedsl", command, *options]))


@app.command()
def predict(
    model: ModelFile,
    data: Data,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    text: AsText = None,
    output: Output = None,
    delimiter: Delimiter = None,
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8",
    skip: Skip = 0,
) -> None:
    """Write the prediction for each row, as CSV."""
    check_output(output, model, data)
    if output and output.suffix.lower() in (".tsv", ".parquet", ".xlsx"):
        raise TreeDSLError(f"predict writes CSV, so name the output {output.with_suffix('.csv')}.")
    fitted = _model(model)
    if proba and not fitted.classes:
        raise TreeDSLError(f"{model} predicts numbers, not classes. Leave out --proba.")
    with open_sheet(data, Dialect(delimiter, decimal, encoding, skip)) as sheet:
        X = problems.for_predicting(sheet, fitted, text or ())
    emit(predictions(fitted, X, proba), output)


@app.command()
def score(
    model: ModelFile,
    data: Data,
    weights: Weights = None,
    text: AsText = None,
    delimiter: Delimiter = None,
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8",
    skip: Skip = 0,
) -> None:
    """Print the accuracy, or R², on a table that has the model's target."""
    fitted = _model(model)
    with open_sheet(data, Dialect(delimiter, decimal, encoding, skip)) as sheet:
        rows = problems.for_scoring(sheet, fitted, weights, text or ())
    result = td.score(fitted, *rows)
    note(f"{'Accuracy' if fitted.classes else 'R²'} on {len(next(iter(rows.X.values()))):,} rows:")
    emit(repr(result))


@app.command()
def show(
    model: ModelFile,
    form: Annotated[View | None, Option("--as", help="By default, text.")] = None,
    max_depth: Annotated[
        int | None, Option(min=0, metavar="N", help="How deep a picture or dot goes.")
    ] = None,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="sqlite or duckdb, for SQL that tests times.")
    ] = None,
    output: Output = None,
) -> None:
    """Print a model in another form, or draw it with -o tree.png, .svg or .pdf."""
    check_output(output, model)
    suffix = output.suffix.lower() if output else ""
    if suffix in PICTURES and form:
        raise TreeDSLError(f"{output} would be a picture, and --as {form} is text. Give just one.")
    if max_depth is not None and suffix not in PICTURES and form is not View.DOT:
        raise TreeDSLError("--max-depth is for a picture, or --as dot.")
    if dialect and form is not View.SQL:
        raise TreeDSLError("--dialect is for --as sql.")
    if suffix in PICTURES:
        emit(picture(_model(model), suffix, max_depth), output)
    else:
        emit(view(_model(model), form or View.TEXT, max_depth, dialect), output)


@app.command()
def diff(before: ModelFile, after: ModelFile) -> None:
    """List the differences between two models. Exits with 1 if there are any."""
    if changes := td.diff(_model(before), _model(after)):
        emit("\n".join(map(repr, changes)))
        raise typer.Exit(DIFFERENT)


@app.command()
def verify(
    run: Annotated[Path, Argument(help="A file written by fit --record.")],
    data: Data,
    weights: Weights = None,
    delimiter: Delimiter = None,
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8",
    skip: Skip = 0,
) -> None:
    """Repeat a recorded fit. Exits with 1 if the data or the model differs."""
    recorded = _load(run)
    if not isinstance(recorded, td.Run):
        raise TreeDSLError(f"{run} is not a recorded run. Make one with treedsl fit --record.")
    with open_sheet(data, Dialect(delimiter, decimal, encoding, skip)) as sheet:
        rows = problems.for_verifying(sheet, recorded, weights)
    verdict = td.verify(recorded, rows.X, rows.y, weights=rows.weights)
    emit(for_the_shell(repr(verdict)))
    if not verdict:
        raise typer.Exit(DIFFERENT)

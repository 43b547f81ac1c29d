"""The options that say how to read a table, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]

Target = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="The column to predict; repeat for several.")
]
Task = Annotated[str | None, Option(metavar="TASK", help="regression or classification.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN,...", help="Columns to leave out.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COLUMN,...", help="Numeric columns to treat as categorical.")
]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="A column of sample weights.")]
ClassWeight = Annotated[
    str | None,
    Option(metavar="WEIGHTS", help="balanced, or a weight for each class, as in yes=5,no=1."),
]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="A column whose equal values stay in one fold.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN,...", help="Columns to use though they look like identifiers."),
]
Time = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column that orders the rows; it is not used as an input."),
]
Split = Annotated[
    str | None, Option(metavar="SPLIT", help="ordered (in contiguous blocks) or shuffled.")
]
Sep = Annotated[
    str | None, Option(metavar="CHARACTER", help="The separator: one character, tab or space.")
]
DecimalMark = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]
SkipRows = Annotated[int | None, Option(help="The number of lines above the table.")]
SheetName = Annotated[str | None, Option(metavar="NAME", help="The name of a workbook's sheet.")]
TextEncoding = Annotated[
    str | None,
    Option(
        "--encoding",
        metavar="NAME",
        help="The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.",
    ),
]
Missing = Annotated[
    list[str] | None,
    Option(
        metavar="TEXT,...",
        help="Spellings of a missing value, besides a blank.  [default: NA,N/A,#N/A,NaN,?]",
    ),
]

_COLUMN_OPTIONS = {
    "target": Target,
    "task": Task,
    "ignore": Ignore,
    "categorical": Categorical,
    "keep": Keep,
    "weights": Weights,
    "class_weight": ClassWeight,
    "group": Group,
    "time": Time,
    "split": Split,
}
_READING_OPTIONS = {
    "sep": Sep,
    "decimal": DecimalMark,
    "header": Header,
    "skip_rows": SkipRows,
    "sheet": SheetName,
    "encoding": TextEncoding,
    "missing": Missing,
}


def with_table_options(command: Command) -> Command:
    """Show typer all these options in place of the command's keyword `table`, which gets them."""
    return _gathered(command, "table", _COLUMN_OPTIONS | _READING_OPTIONS)


def with_reading_options(command: Command) -> Command:
    """Show typer the options on a file's form in place of the command's keyword `reading`."""
    return _gathered(command, "reading", _READING_OPTIONS)


def _gathered(command: Command, keyword: str, options: dict[str, Any]) -> Command:
    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        values = {name: given.pop(name) for name in options}
        spellings = [text for value in values["missing"] or () for text in value.split(",")]
        command(**given, **{keyword: values | {"missing": spellings or None}})

    signature = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in options.items()
    ]
    shown = [
        each
        for name, own in signature.parameters.items()
        for each in (added if name == keyword else [own])
    ]
    gathering.__annotations__ = {each.name: each.annotation for each in shown}
    gathering.__dict__["__signature__"] = signature.replace(parameters=shown)
    return gathering

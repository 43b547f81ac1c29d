"""The options that say how to read a table, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]


def _option(kind: Any, metavar: str | None, text: str, *flags: str) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text)]


_COLUMN_OPTIONS = {
    "target": _option(list[str], "COLUMN", "The column to predict; repeat for several."),
    "task": _option(str, "TASK", "regression or classification."),
    "ignore": _option(list[str], "COLUMN,...", "Columns to leave out."),
    "categorical": _option(list[str], "COLUMN,...", "Numeric columns to treat as categorical."),
    "keep": _option(list[str], "COLUMN,...", "Columns to use though they look like identifiers."),
    "weights": _option(str, "COLUMN", "A column of sample weights."),
    "class_weight": _option(
        str, "WEIGHTS", "balanced, or a weight for each class, as in yes=5,no=1."
    ),
    "group": _option(str, "COLUMN", "A column whose equal values stay in one fold."),
    "time": _option(str, "COLUMN", "The column that orders the rows; it is not used as an input."),
    "split": _option(str, "SPLIT", "ordered (in contiguous blocks) or shuffled."),
}
_READING_OPTIONS = {
    "sep": _option(str, "CHARACTER", "The separator: one character, tab or space."),
    "decimal": _option(str, "MARK", "The decimal mark: a point or a comma."),
    "header": _option(
        bool, None, "Whether the first row names the columns.", "--header/--no-header"
    ),
    "skip_rows": _option(int, None, "The number of lines above the table."),
    "sheet": _option(str, "NAME", "The name of a workbook's sheet."),
    "encoding": _option(
        str, "NAME", "The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.", "--encoding"
    ),
    "missing": _option(
        list[str],
        "TEXT,...",
        "Spellings of a missing value, besides a blank.  [default: NA,N/A,#N/A,NaN,?]",
    ),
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

"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Source = Annotated[str, Argument(help="A table, a built-in problem's name or a TOML config.")]
ModelPath = Annotated[Path, Argument(help="A model file, an ONNX file or neat-python's JSON.")]
Seed = Annotated[int | None, Option(help="The random seed.  [default: 0]")]
Parameters = Annotated[int | None, Option(help="The most parameters that a model may have.")]
Symbols = Annotated[
    int | None,
    Option(
        help="The most numbers, columns, functions and powers.  [default: chosen from the data]"
    ),
]
Functions = Annotated[
    list[str] | None,
    Option(
        metavar="NAME,...",
        help="The functions to allow, or none.  [default: power,exp,log,hinge,tanh,gauss,sin,cos]",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="METHOD.KEY=VALUE", help="Change a method's setting; repeatable."),
]
BoxText = Annotated[
    str | None,
    Option("--box", metavar="LOW:HIGH,...", help="The range of each input, or a .vnnlib file."),
]
Data = Annotated[Path | None, Option(help="A table whose rows define the input domain.")]
Force = Annotated[bool, Option("--force", help="Overwrite a file that grownets did not write.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Outputs = Annotated[
    list[str] | None,
    Option(metavar="NAME,...", help="The outputs of the model to keep; the others are dropped."),
]


def split_names(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def output_names(typed: list[str] | None) -> list[str] | None:
    return split_names(typed) if typed else None


def function_names(typed: list[str] | None) -> list[str] | None:
    return [name for name in split_names(typed) if name != "none"] if typed else None

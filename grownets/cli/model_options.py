"""The option that every command takes to open a model."""

from typing import Annotated

from typer import Option

from grownets.cli.options import split_names

Outputs = Annotated[
    list[str] | None,
    Option(metavar="NAME,...", help="The outputs of the model to keep; the others are dropped."),
]


def output_names(typed: list[str] | None) -> list[str] | None:
    return split_names(typed) if typed else None

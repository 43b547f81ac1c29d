"""From --box or --data to a domain."""

from pathlib import Path
from typing import Any

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.cli.terminal import note
from grownets.models.box import Box
from grownets.models.model import Model
from grownets.models.rows import outside_message


def read_domain(
    model: Model,
    box: str | None,
    data: Path | None,
    reading: dict[str, Any],
) -> Box | Floats | None:
    if box is not None and data is not None:
        raise InputError("give --box or --data, not both")
    if data is not None:
        from grownets.data.predictions import open_for, read_inputs  # pandas is slow to load.

        sheet = open_for(model, data, reading, predicting=False)
        rows = read_inputs(model, sheet)
        for message in filter(None, (*sheet.notes, outside_message(model, rows))):
            note(message)
        return rows
    if box is None:
        return None
    if box.lower().endswith(".vnnlib"):
        return Box.from_vnnlib(box)
    try:
        ranges = [(float(low), float(high)) for low, high in (r.split(":") for r in box.split(","))]
    except ValueError as error:
        raise InputError(
            f"--box takes LOW:HIGH,LOW:HIGH,... or a .vnnlib file, and not {box!r}"
        ) from error
    return Box(*zip(*ranges, strict=True))

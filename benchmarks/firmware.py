"""The cartpole controller of `networks/relu` is exported as it is, and after `deconstruct` at 5%.

`arm-none-eabi-gcc -Os` links each export for a Cortex-M0, which has no floating-point unit, and
unicorn runs it on 64 points of the box, or the whole network on 4. Instructions is the most for one
call. Bytes is the code and constants, with the library routines that they need. Error is the worst
on those points against the network, and Bound is the header's. Both are percentages of the output's
range.

The second table exports each ReLU controller whole, on its box. Seen is the worst difference from
the network on 20,000 points, and Bound is the header's, for the worst output.
"""

import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import grownets as gn
from benchmarks.controllers import points_in
from benchmarks.harness import Missing, Options, markdown_table
from grownets.exporters.integer.emulation import run_integers, to_integers, to_reals
from grownets.exporters.integer.files import integer_model
from grownets.models.domain import Domain

TITLE = "Integer C on a Cortex-M0"

_FLASH, _RAM, _SIZE = 0x10000, 0x20000000, 0x100000
_X, _Y, _RETURN = _RAM, _RAM + 0x1000, _FLASH + _SIZE - 0x100


def _linked(source: Path) -> tuple[bytes, int]:
    """The flash image, and the address of the function."""
    program, image = source.with_suffix(".elf"), source.with_suffix(".bin")
    options = ["-mcpu=cortex-m0", "-mthumb", "-Os", "-nostdlib", f"-Wl,-e,{source.stem}"]
    options += [f"-Wl,-Ttext={_FLASH:#x}", "-Wl,--gc-sections"]
    command = ["arm-none-eabi-gcc", *options, "-o", program, source, "-lm", "-lc", "-lgcc"]
    subprocess.run(command, check=True)
    sections = ["-j", ".text", "-j", ".rodata"]
    subprocess.run(["arm-none-eabi-objcopy", "-O", "binary", *sections, program, image], check=True)
    symbols = subprocess.check_output(["arm-none-eabi-nm", program], text=True)
    return image.read_bytes(), int(re.search(rf"(\w+) T {source.stem}$", symbols, re.M)[1], 16)


def _emulated(image: bytes, entry: int, x: np.ndarray, outputs: int) -> tuple[np.ndarray, int]:
    """The outputs for each row, and the most instructions that one took."""
    import unicorn
    from unicorn import arm_const as arm

    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    chip.mem_map(_FLASH, _SIZE)
    chip.mem_map(_RAM, _SIZE)
    chip.mem_write(_FLASH, image)
    counts, results = [], []

    def count(*_: object) -> None:
        counts[-1] += 1

    chip.hook_add(unicorn.UC_HOOK_CODE, count)
    registers = {arm.UC_ARM_REG_R0: _X, arm.UC_ARM_REG_R1: _Y, arm.UC_ARM_REG_LR: _RETURN | 1}
    for row in x:
        counts.append(0)
        chip.mem_write(_X, row.tobytes())
        for register, value in (*registers.items(), (arm.UC_ARM_REG_SP, _RAM + _SIZE)):
            chip.reg_write(register, value)
        chip.emu_start(entry | 1, _RETURN)
        results.append(np.frombuffer(chip.mem_read(_Y, outputs * x.itemsize), x.dtype))
    return np.array(results), max(counts)


def _measured(
    model: gn.Network, dtype: str, x: np.ndarray
) -> tuple[int, int, np.ndarray, np.ndarray]:
    """The instructions, the bytes, the outputs in the model's units, and the stated bounds."""
    with tempfile.TemporaryDirectory() as folder:
        source, header = gn.export(model, Path(folder) / "pilot.c", dtype)
        image, entry = _linked(source)
        text = header.read_text("utf-8")

    def macros(pattern: str) -> np.ndarray:
        return np.array(re.findall(rf"#define PILOT_{pattern} \(?([^)\n]+)", text), float)

    if dtype == "int16":
        x = np.rint((x - macros(r"IN_\w+_OFFSET")) / macros(r"IN_\w+_SCALE"))
    y, instructions = _emulated(image, entry, x.astype(dtype), model.outputs)
    if dtype == "int16":
        y = macros(r"OUT_\w+_OFFSET") + macros(r"OUT_\w+_SCALE") * y
    return instructions, len(image), y, macros(r"OUT_\w+_ERROR_BOUND")


def _percent(errors: np.ndarray, ranges: np.ndarray) -> str:
    return f"{100 * (errors / ranges).max():.2g}%" if errors.size else ""


def _cartpole(network: gn.Network, options: Options) -> str:
    box = network.domain.box
    seconds = 10 if options.quick else 60
    small = gn.deconstruct(network, tolerance="5%", dtype="int16", seconds=seconds)
    ranges = np.array([each.tolerance for each in small.error.by_output]) / 0.05
    rows = []
    for label, model in ("The network", network), (f"At 5%: a {small.kind}", small):
        x = points_in(box, 4 if model is network else 64)
        for dtype in ("float32", "int16"):
            instructions, size, y, bounds = _measured(model, dtype, x)
            error = _percent(np.abs(y - network(x)).max(axis=0), ranges)
            sizes = [f"{each:,}" for each in (model.parameters, instructions, size)]
            rows.append([label, dtype, *sizes, error, _percent(bounds, ranges)])
    headings = ["Model", "Type", "Parameters", "Instructions", "Bytes", "Error", "Bound"]
    return markdown_table(headings, rows)


def _whole(name: str, network: gn.Network) -> list[object]:
    x = points_in(network.domain.box, 20_000)
    y = network(x)
    ranges = np.ptp(y, axis=0)
    row: list[object] = [name, network.depth]
    for bits in (16, 32):
        try:
            code, _ = integer_model(network, bits)
        except gn.InputError:
            row += ["refused", "", ""] if bits == 16 else ["refused", ""]
            continue
        seen = np.abs(to_reals(code, run_integers(code, to_integers(code, x))) - y).max(axis=0)
        if bits == 16:
            row.append("{} and {}".format(*code.arithmetic))
        row += [_percent(seen, ranges), _percent(code.errors, ranges)]
    return row


def run(options: Options) -> str:
    if shutil.which("arm-none-eabi-gcc") is None:
        raise Missing("this needs arm-none-eabi-gcc, from Debian's gcc-arm-none-eabi")
    try:
        import unicorn  # noqa: F401
    except ImportError as error:
        raise Missing("this needs unicorn: pip install unicorn") from error
    boxes = json.loads(options.outside("networks/relu/boxes.json").read_text("utf-8"))
    networks = {}
    for name in ["cartpole"] if options.quick else sorted(boxes):
        network = gn.load(options.outside(f"networks/relu/{name}.onnx"))
        networks[name] = replace(network, domain=Domain(gn.Box(*np.transpose(boxes[name]))))
    headings = ["Network", "Depth", "int16: bits in weights and sums", "Seen", "Bound"]
    headings += ["int32: Seen", "Bound"]
    whole = markdown_table(headings, map(_whole, networks, networks.values()))
    return f"{_cartpole(networks['cartpole'], options)}\n\n{whole}"

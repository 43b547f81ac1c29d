"""Digests of values and code, by which checkpoints and stored runs are recognised."""

import dis
import hashlib
import inspect
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

import numpy as np

_PLAIN = (type(None), str, bytes, int, float, complex, np.generic)


def digest(*parts: object) -> str:
    """A short hash. Arrays and bytes count by their content, and anything else by its `repr`."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode())
            total.update(np.ascontiguousarray(part).tobytes())
        else:
            total.update(part if isinstance(part, bytes) else ascii(part).encode())
        total.update(b"\0")
    return total.hexdigest()[:24]


def value_digest(value: object) -> str:
    """A digest of all that a value holds, which is the same in every process.

    A `repr` would abridge long arrays and show addresses. A class counts by its name, and a
    function by its name, defaults and closure.
    """
    return digest(*_contents(value, ()))


def loaded_digest(code: object) -> str:
    """A digest of a class or function as it was loaded, even if its file has since changed.

    It covers the bytecode, and the numbers and text that it finds in its class and its module.
    """
    members = dict(vars(code)) if inspect.isclass(code) else {"": code}
    values = {name: member for name, member in members.items() if not name.startswith("_")}
    parts: list[object] = []
    assigned = set()
    for member in members.values():
        function = getattr(member, "__func__", getattr(member, "fget", member))
        if not inspect.isfunction(function):
            continue
        for body in _bodies(function.__code__):
            constants = [each for each in body.co_consts if not isinstance(each, CodeType)]
            parts += [body.co_code, body.co_names, value_digest(constants)]
            for step in dis.get_instructions(body):
                if step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
                    assigned.add(step.argval)
                elif step.opname == "LOAD_GLOBAL":
                    values[f"global {step.argval}"] = function.__globals__.get(step.argval)
    # What the code itself assigns to, such as a counter, is state and no setting.
    settings = {
        name: value
        for name, value in values.items()
        if isinstance(value, _PLAIN) and name.removeprefix("global ") not in assigned
    }
    return digest(*parts, settings)


def _bodies(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _bodies(constant)


def _contents(value: Any, holders: tuple[int, ...]) -> Iterator[object]:
    """`holders` are the IDs of the values around this one, at which a cycle stops."""
    if isinstance(value, _PLAIN) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
        yield value
    elif inspect.isclass(value) or inspect.ismodule(value):
        yield getattr(value, "__qualname__", value.__name__)
    elif id(value) in holders:
        yield holders.index(id(value))
    elif isinstance(value, set | frozenset):
        yield sorted(digest(*_contents(each, (*holders, id(value)))) for each in value)
    else:
        members = _members(value)
        yield type(value).__qualname__, len(members)
        for member in members:
            yield from _contents(member, (*holders, id(value)))


def _members(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(value)
    if inspect.isfunction(value):
        closure = inspect.getclosurevars(value).nonlocals
        return [value.__qualname__, value.__defaults__, value.__kwdefaults__, closure]
    try:
        # What `copy` rebuilds an object from.
        recipe = value.__reduce_ex__(4)
    except TypeError:
        return [getattr(value, "__qualname__", None) or repr(value)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]

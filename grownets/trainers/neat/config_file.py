"""Settings from a neat-python config file."""

import configparser
import warnings
from collections.abc import Callable
from typing import Any

from grownets._util.errors import InputError
from grownets._util.files import PathLike, as_utf8, read_bytes

# The longest of neat-python's examples has 4 kB.
_MAX_BYTES = 2**20


class IgnoredSettingWarning(UserWarning):
    """A neat-python config asks for a kind of network that grownets does not evolve."""


def _truth(text: str) -> bool:
    return configparser.ConfigParser.BOOLEAN_STATES[text.lower()]


_SETTINGS: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "pop_size": ("population", int, "a whole number"),
    "num_hidden": ("hidden", int, "a whole number"),
    "feed_forward": ("recurrent", lambda text: not _truth(text), "True or False"),
    "conn_add_prob": ("add_link", float, "a number"),
    "conn_delete_prob": ("delete_link", float, "a number"),
    "node_add_prob": ("add_unit", float, "a number"),
    "node_delete_prob": ("delete_unit", float, "a number"),
    "weight_mutate_power": ("weight_power", float, "a number"),
    "bias_mutate_power": ("bias_power", float, "a number"),
    "compatibility_threshold": ("compatibility", float, "a number"),
    "max_stagnation": ("stagnation", int, "a whole number"),
    "elitism": ("elitism", int, "a whole number"),
    "survival_threshold": ("survival", float, "a number"),
}
# A key that is above 0 only for such a genome.
_OTHER_NEURONS = {"a_init_mean": "spiking", "time_constant_mutate_rate": "continuous-time"}


def read_settings(path: PathLike) -> dict[str, Any]:
    """`Neat`'s keywords for the file's keys."""
    values = _values(path)
    settings = {}
    for key, (name, convert, kind) in _SETTINGS.items():
        if key in values:
            try:
                settings[name] = convert(values[key])
            except (ValueError, KeyError) as error:
                raise InputError(f"{path}: {key} must be {kind}, not {values[key]!r}") from error
    default = values.get("activation_default", "random").lower()
    options = tuple(values.get("activation_options", "").lower().replace(",", " ").split())
    if default not in ("random", "none"):
        settings["output_activation"] = default
        if not _is_positive(values.get("activation_mutate_rate")) or not options:
            options = (default,)
    if options:
        settings["activation"] = options[0] if len(options) == 1 else options
    aggregations = values.get("aggregation_default", "sum")
    if aggregations == "random" or _is_positive(values.get("aggregation_mutate_rate")):
        aggregations += " " + values.get("aggregation_options", "")
    if set(aggregations.lower().split()) - {"sum", "random"}:
        message = f"{path} has aggregations other than sum, but every unit here sums its inputs"
        warnings.warn(message, IgnoredSettingWarning, stacklevel=3)
    for key, kind in _OTHER_NEURONS.items():
        if _is_positive(values.get(key)):
            message = f"{path} is for {kind} neurons, but every unit here is a plain one"
            warnings.warn(message, IgnoredSettingWarning, stacklevel=3)
    return settings


def _values(path: PathLike) -> dict[str, str]:
    """All keys of all sections. People name the sections after their own classes."""
    text = (as_utf8(read_bytes(path, _MAX_BYTES)) or b"").decode()
    parser = configparser.ConfigParser(inline_comment_prefixes=("#", ";"), interpolation=None)
    try:
        # No value spans lines, so a line that is indented by accident is a line like any other.
        parser.read_file(map(str.strip, text.splitlines()), str(path))
    except configparser.Error as error:
        cause = " ".join(error.message.split())[:200]
        raise InputError(f"{path} is not a neat-python config: {cause}") from error
    values = {key: value for name in parser.sections() for key, value in parser.items(name)}
    if "pop_size" not in values:
        raise InputError(f"{path} is not a neat-python config: it has no pop_size")
    return values


def _is_positive(text: str | None) -> bool:
    return bool((text or "").strip("0."))

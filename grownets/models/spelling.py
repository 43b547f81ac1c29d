"""When two spellings mean the same column or the same label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import groupby

_SHORT_WORDS = {"no", "ok", "on", "up", "in"}
_INITIALS = ({"m", "f"}, {"y", "n"}, {"t", "f"})
# Symbols whose case has a meaning, such as CoA or mAh, are shorter than this.
_SURELY_A_WORD = 5
_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,15}(?:\.\d*)?")
_UNIT = re.compile(r"(?<=\S) ?[(\[].+[)\]]$")

TRUTH_VALUES = {"false": 0.0, "true": 1.0}
MISSING_LABELS = ("", "NA", "N/A", "#N/A", "NaN", "?", "nan", "n/a")
"""The usual spellings of a missing value."""
MISSING_NUMBERS = (*MISSING_LABELS, "na", "Na", "NAN", "Nan")
"""The same among numbers, where no label can be meant."""


def tidy(text: str) -> str:
    """The text with single spaces, and accents composed in one way."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """The text without what varies when people type it again: case, width, _ and a last period.

    Also without the # that NumPy writes before a header.
    """
    plain = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(plain.replace("_", " ").split()).removesuffix(".").removeprefix("# ")


def without_unit(name: str) -> str:
    """The name without a unit in brackets at its end, as in "gap (mm)"."""
    return _UNIT.sub("", name)


def find_names(wanted: Collection[str], names: Collection[str]) -> list[str | None]:
    """Each wanted name among `names`, or else the only other one that is it typed another way."""
    exact = set(names) & set(wanted)
    if len(exact) == len(wanted):
        return list(wanted)
    near = defaultdict(list)
    for name in names:
        if name not in exact:
            near[fold(name)].append(name)
    found = ([name] if name in exact else near[fold(name)] for name in wanted)
    return [each[0] if len(each) == 1 else None for each in found]


def merge_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label the spelling to use: one for Male and MALE, but AA and Aa stay apart."""
    groups = defaultdict(list)
    styles = Counter[str]()
    for label, count in counts.items():
        groups[fold(label)].append(label)
        styles[_style(label)] += count
    initials = any(set(groups) == pair for pair in _INITIALS)
    merged = {label: label for label in counts}
    for spellings in groups.values():
        if len(spellings) > 1 and (initials or _is_one_word(spellings)):
            # One style for the whole column keeps its levels in the order of a clean file's.
            usual = max(
                spellings, key=lambda each: (styles[_style(each)], _style(each), counts[each])
            )
            merged |= dict.fromkeys(spellings, usual)
    return merged


def find_levels(labels: Collection[str], levels: Collection[str]) -> list[str | None]:
    """The level that each label stands for: plainly the same word, or the same value."""
    exact = set(levels)
    near = defaultdict(list)
    for level in levels:
        near[_meaning(level)].append(level)
    initials = set(near) in _INITIALS

    def find(label: str) -> str | None:
        meaning = _meaning(label)
        if len(near[meaning]) != 1:
            return None
        [level] = near[meaning]
        plain = isinstance(meaning, float) or initials or tidy(level) == tidy(label)
        return level if plain or _is_one_word([label, level]) else None

    return [label if label in exact else find(label) for label in labels]


def _meaning(label: str) -> str | float:
    """1, 01, 1.0 and TRUE are what different programs make of one cell."""
    folded = fold(label)
    return float(label) if _PLAIN_NUMBER.fullmatch(label) else TRUTH_VALUES.get(folded, folded)


def _style(label: str) -> str:
    if label.islower() or label.isupper():
        return "lower" if label.islower() else "capitals"
    return "title" if label in (label.title(), label.capitalize()) else "mixed"


def _is_one_word(spellings: list[str]) -> bool:
    letters = "".join(filter(str.isalpha, fold(spellings[0])))
    # In a genotype or a rating, such as AaBb or Aaa, every letter repeats.
    if len(letters) < 2 or all(len(list(run)) > 1 for _, run in groupby(letters)):
        return False
    if len(letters) == 2:
        # UK and uk, but not CO and Co.
        return letters in _SHORT_WORDS or set(map(_style, spellings)) <= {"lower", "capitals"}
    return len(letters) >= _SURELY_A_WORD or "mixed" not in map(_style, spellings)

"""Telling numbers that carry a unit or a currency code from labels that hold digits."""

import re
from collections.abc import Sequence

_NUMBER = r"[-+−]?(?:\d[\d.,'’ ]*\d|\.?\d+)(?:[eE][-+]?\d+)?"
_UNIT_AFTER = re.compile(rf"{_NUMBER}(?!(?:st|nd|rd|th)\b)(?P<unit>\s?[^\d\s.,:+\-–].{{0,24}})")
_UNIT_BEFORE = re.compile(rf"[-(]?(?P<unit>[^\d\s.,]{{1,13}}\.?\s?){_NUMBER}[kKmMbB)]?")
_CURRENCY = re.compile(
    r"\w{0,3}[$¢£¥₠-₿฿]\w?\s?|[A-Z]{3}\s"
    r"|(?:USD|EUR|GBP|JPY|CNY|CHF|INR|CAD|AUD|BRL|R(?=\s)|Rs|Rp|RM|[kK]r|Fr|zł|Kč)\.?\s?"
)
_COMMON_UNIT = re.compile(
    r"(?:[nµμumcdkMG]?(?:m|g|s|l|L|V|W|Wh|Hz|Pa|J|Ω|mol|M|bar|cal)|[µμumk][AN]|[kKMGT]B|k|K|°.?"
    r"|[円元원℃%‰'\"\u2032\u2033]|[x×]|-?fold|deg|h|hrs?|min|sec|yrs?|in|ft|mi|lbs?|oz|kgs|mph|rpm|ppm|psi|dB|hp|cc|sqft)"
    r"(?:[\s²³/^].*)?"
)
# What spreadsheets and ledgers leave around a number: '12, ="12", 12.50-, CHF 12.-, (1+2j).
_MARKED = re.compile(
    rf"""'{_NUMBER}|="{_NUMBER}"|(?:\D+ )?{_NUMBER}[.,]?[-–+]|\(?{_NUMBER}[-+][\d.]+[ij]\)?"""
)
_ROUGHLY = re.compile(r"(?:[~≈±×]|c\.|ca|circa|approx\w*|about|around|est)\.?\s?", re.I)
_BOUND = re.compile(r"(?:[<>≤≥]|over|under|max|min)[.=]?\s?", re.I)
# More distinct cells than this are hardly the levels of a category.
FEW_LEVELS = 20
# One quantity is seldom written in more units than this; addresses and titles have many endings.
_MAX_UNITS = 3


def have_units(cells: Sequence[str]) -> bool:
    """Whether most of a column's distinct cells are amounts, such as "5 kg" or "USD 12"."""
    certain = 0
    possible = []
    for cell in cells:
        after = _UNIT_AFTER.fullmatch(cell)
        before = _UNIT_BEFORE.fullmatch(cell)
        if _MARKED.fullmatch(cell) and (len(cells) > FEW_LEVELS or _has_fraction(cell)):
            certain += 1
        elif after:
            unit = re.sub(r"[\d.,]+", " ", after["unit"])
            if _COMMON_UNIT.fullmatch(unit.strip()) or _CURRENCY.fullmatch(unit.strip() + " "):
                certain += 1
            elif unit[0].isspace() or len(cells) > FEW_LEVELS or _has_fraction(cell):
                possible.append(unit.strip().removesuffix("s"))
        elif before:
            unit = before["unit"]
            if _CURRENCY.fullmatch(unit) or _ROUGHLY.fullmatch(unit):
                certain += 1
            elif len(cells) > FEW_LEVELS and (_has_fraction(cell) or _BOUND.fullmatch(unit)):
                possible.append(unit)
    units = len(set(possible))
    amounts = certain + (len(possible) if units <= _MAX_UNITS and units < len(possible) else 0)
    # A 0 needs no unit.
    return len(cells) > 1 and 2 * amounts > len(cells) - ("0" in cells)


def _has_fraction(cell: str) -> bool:
    return bool(re.search(r"\d[.,]\d", cell))

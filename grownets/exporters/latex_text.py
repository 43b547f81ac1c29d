"""Column names and labels in LaTeX."""

import unicodedata

from grownets.models import text

_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)
_LETTERS = {
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "œ": r"\oe{}",
    "°": r"$^\circ$",
    "²": "$^2$",
    "³": "$^3$",
    "µ": r"$\mu$",
}


def typed(words: object) -> str:
    """A user's text, in ASCII that TeX takes for nothing but text."""
    parts: list[str] = []
    for char in unicodedata.normalize("NFD", text.printable(words)):
        if char in _ACCENTS and parts:
            parts.append(f"\\{_ACCENTS[char]}{{{parts.pop()}}}")
        elif char in _LETTERS:
            parts.append(_LETTERS[char])
        elif not char.isascii():
            parts.append(f"<U+{ord(char):04X}>")
        else:
            parts.append(rf"\symbol{{{ord(char)}}}" if char in "\\{}$&#^_%~`" else char)
    return rf"\texttt{{{''.join(parts)}}}"

"""How a model shows itself in a notebook."""

from html import escape

from grownets._util.phrases import counted
from grownets.models import text
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding

# A notebook stores what it shows, so a large model is cut short.
_MAX_LINES = 200
_MAX_COLUMNS = 50
_LEFT = 'style="text-align: left; padding-right: 1em"'


def card(title: str, printed: str, encoding: Encoding, domain: Domain | None) -> str:
    """The printed model, and a table of its columns that opens on a click."""
    lines = printed.split("\n")
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [
            f"... and {len(lines) - _MAX_LINES:,} more lines: print it to see all"
        ]
    box = None if domain is None else domain.box
    rows = [
        f"<tr><td {_LEFT}>{_shown(column.name)}</td>"
        f"<td {_LEFT}>{_shown(text.extent(column, index, box))}</td></tr>"
        for index, column in enumerate(encoding.columns[:_MAX_COLUMNS])
    ]
    count = len(encoding.columns)
    summary = counted(count, "input")
    if count > len(rows):
        summary += f", of which the first {len(rows)}"
    body = escape("\n".join(lines))
    return (
        f"<div><strong>{escape(title)}</strong>"
        f'<pre style="max-height: 30em; overflow: auto; white-space: pre-wrap">{body}</pre>'
        f"<details><summary>{summary}</summary><table>{''.join(rows)}</table></details></div>"
    )


def _shown(words: str) -> str:
    # Notebooks typeset what stands between dollar signs, except in code.
    return f"<code>{escape(text.printable(words))}</code>"

"""Finding the row of column names below any titles."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from grownets.data.readers.dates import is_date
from grownets.models.number_text import is_number, read_number
from grownets.models.spelling import find_names

# Survey tools write up to two more rows under the names, and instruments a row of units.
_MAX_SUBHEADERS = 3
# A few cells show whether a column holds numbers, and a table may have thousands of columns.
_CELLS_JUDGED = 20

Rows = Sequence[Sequence[str]]


def find_first_row(rows: Rows, expected: Collection[str]) -> int:
    """Where the table begins. Titles are not of its width, and lack the `expected` names."""
    filled = [sum(map(bool, row)) for row in rows]
    ends = [max(at + 1 for at, cell in enumerate(row) if cell) for row in rows]
    # The last rows show the table's shape: a title can split into more cells than they have.
    plain = [at for at, row in enumerate(rows) if not row[0].startswith("#")] or range(len(rows))
    tail = plain[-max(2, len(rows) // 4) :]
    width = max(ends[at] for at in tail)
    misfit = [abs(end - width) for end in ends]
    half = max(filled[at] for at in tail) / 2
    named: list[int] = []
    for index in range(len(rows)) if expected else ():
        if named and _has_number(rows[index]):
            if not misfit[index]:
                break
        elif (filled[index] > half or filled[index] == half > 1) and all(
            find_names(expected, rows[index])
        ):
            named.append(index)
    if named:
        return min(named, key=misfit.__getitem__)
    first = next(index for index, count in enumerate(filled) if count > half)
    while first + 2 < len(rows) and not _has_number(rows[first + 1]):
        is_title = misfit[first + 1] < misfit[first]
        if not (is_title or rows[first][0].startswith("#")):
            break
        first += 1
    # Without a header, a first row with missing values is as short as a title.
    while first and all(_is_like_those_below(rows, at) for at in (first, first - 1)):
        first -= 1
    return first


def _is_like_those_below(rows: Rows, at: int) -> bool:
    columns = [(cell, below) for cell, *below in zip(*rows[at:], strict=True) if cell]
    over_numbers = [cell for cell, below in columns if _has_number(below)]
    if over_numbers:
        return all(map(is_number, over_numbers))
    return all(cell in below for cell, below in columns)


def is_header(rows: Rows, missing: Collection[str], expected: Collection[str]) -> bool:
    """Whether the first row names the columns, rather than being one more row of data."""
    found = find_names(expected, rows[0])
    if len(found) > 1 and all(found):
        return True
    if len(rows) < 2:
        return not _has_number(rows[0])
    numbers = []
    repeats = 0
    labels = 0
    for head, *cells in zip(*rows, strict=True):
        body = [cell for cell in cells if cell not in missing]
        if head in missing or not body:
            continue
        if _are_mostly(is_number, body):
            if not is_number(head.removeprefix("#").lstrip()):
                return True
            numbers.append(read_number(head).point or read_number(head).comma or 0.0)
        elif head in found and head not in body:
            return True
        elif 2 * len(set(body)) <= len(body):
            labels = labels + 1
            repeats = repeats + (head in body)
    if not numbers:
        return 2 * repeats <= labels
    # Names can be numbers: wavelengths or years beside a named label, or 0, 1, 2, ... from pandas.
    counting = numbers == list(range(len(numbers)))
    if counting and len(numbers) > 1 and (len(numbers) >= 4 or any(found)):
        return not repeats
    rising = len(numbers) >= 3 and all(low < high for low, high in pairwise(numbers))
    return rising and not repeats and labels > 0


def count_subheaders(rows: Rows, missing: Collection[str]) -> int:
    """How many of the rows below the names hold units, questions or types, and not data."""
    count = 0
    while count < min(_MAX_SUBHEADERS, len(rows) - 1) and _is_subheader(rows[count:], missing):
        count += 1
    return count


def _is_subheader(rows: Rows, missing: Collection[str]) -> bool:
    words_over_values = new_labels = like_data = 0
    for head, *cells in zip(*rows, strict=True):
        body = [cell for cell in cells if cell not in missing]
        # A pure number has the unit 1.
        if head in missing or head == "1" or not body:
            continue
        if _are_mostly(_is_value, body):
            is_word = not (_is_value(head) or head.startswith(("<", ">", "#")))
            words_over_values += is_word
            like_data += not is_word
        elif head in body:
            like_data += 1
        else:
            # A new label is evidence only if all others in its column repeat.
            counts = Counter(body[_MAX_SUBHEADERS - 1 :])
            new_labels += min(counts.values(), default=0) > 1
    if words_over_values:
        ones = rows[0].count("1")
        return words_over_values > 2 * like_data and words_over_values > ones
    return new_labels >= 2 and not like_data


def _are_mostly(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    judged = cells[:_CELLS_JUDGED]
    return 2 * sum(map(test, judged)) > len(judged)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _has_number(row: Sequence[str]) -> bool:
    return any(map(is_number, row))

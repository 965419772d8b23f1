"""Reads CSV and TSV, and detects the separator.

The csv module defines the result. It reads what `csv_frames` declines, and explains a fault.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from misjudge.core import InputError, limits
from misjudge.data.readers import base
from misjudge.data.readers.base import File, GridRow, LocatedRow
from misjudge.data.readers.csv_frames import read_regular
from misjudge.data.readers.decoding import as_utf8

_SEPARATORS = ",\t;|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE = 1 << 20


def read_csv(file: File) -> Iterable[LocatedRow]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    content = as_utf8(file.content, file.source, file.notes)
    # A character has at most four bytes.
    sample, separators, start = content[: 4 * _SAMPLE].decode(errors="ignore"), _SEPARATORS, 0
    if stated := _SEPARATOR_LINE.match(sample):
        # The line end stays, so that line numbers are those of the file.
        start, separators = stated.end(), stated[1]
    sample = sample[start : start + _SAMPLE]
    first_rows = {each: _first_rows(sample, each, file) for each in separators}
    separator = max(first_rows, key=lambda each: _separator_rank(first_rows[each], file))
    style: dict[str, Any] = {"delimiter": separator}
    if _is_spaced(first_rows[separator]):
        style["skipinitialspace"] = True
        file.note("spaces_skipped", "In {source}, spaces after a separator are not part of a cell.")
    is_plain = (
        len(content) >= base.POLARS_FROM_BYTES and not stated and "skipinitialspace" not in style
    )
    is_plain = is_plain and not (separator == "\t" and _quotes_may_hide_rows(content, sample, file))
    if is_plain and (cases := read_regular(content, separator, file)):
        return cases
    text = content.decode()[start:]
    unquoted = _parse_unquoted(text, file.source) if separator == "\t" and '"' in text else []
    try:
        lines = list(_parse(text, file.source, strict=True, **style))
    except InputError:
        if not unquoted or any(_looks_quoted(cell) for _, cells in unquoted for cell in cells):
            raise
        file.note("literal_quotes", "In {source}, quotes are part of the text.")
        return base.named_rows(unquoted, file)
    spanning = (place for place, cells in lines if re.search("[\r\n]", "".join(cells)))
    if len(unquoted) > len(lines) and (place := next(spanning, None)):
        raise InputError(
            f"{file.source}, {place}: a quote opens here that would take in the lines below, "
            "which look like cases of their own. Save the file as CSV, xlsx or JSONL."
        )
    return base.named_rows(lines, file)


def _parse(text: str, source: str, **style: Any) -> Iterator[GridRow]:
    """The rows that are not empty, each with the line on which it starts."""
    reader, number = csv.reader(io.StringIO(text, newline=""), **style), 1
    try:
        for cells in base.within_row_limit(reader, source):
            if any(map(str.strip, cells)):
                yield f"line {number}", cells
            number = reader.line_num + 1
    except csv.Error as error:
        remedy = "Close each quote at the end of its cell, and double the quotes inside it."
        if "field limit" in str(error):
            remedy = "Shorten the cell, or close its quote."
        elif "end of data" in str(error):
            remedy = "A quote is never closed, so the file may be cut off. Complete the line."
        fault = f"this is not valid CSV ({error})"
        raise InputError(f"{source}, line {number}: {fault}. {remedy}") from error


def _first_rows(text: str, separator: str, file: File) -> list[GridRow]:
    """The header and the first rows, as this separator splits them."""
    lines: list[GridRow] = []
    with suppress(InputError):
        lines += islice(_parse(text, file.source, delimiter=separator), base.HEADER_WITHIN)
    return lines[base.find_header(lines, file) :]


def _separator_rank(rows: list[GridRow], file: File) -> tuple[int, bool, int]:
    """Ranks a separator: by known column names, then by equal widths, then by width."""
    header = rows[0][1] if rows else []
    is_even = len(header) > 1 and all(len(cells) == len(header) for _, cells in rows)
    return file.count_fields(header), is_even, len(header)


def _is_spaced(rows: list[GridRow]) -> bool:
    """Whether a space follows the separator in all the header and some of the first case."""
    header, *cases = [[cell[:1] == " " for cell in cells[1:]] for _, cells in rows[:2]] or [[]]
    # A quoted cell may have none.
    return all(header) and any(map(any, cases)) and bool(header)


def _parse_unquoted(text: str, source: str) -> list[GridRow]:
    """The rows of a TSV that was written with no quoting, or [] if their widths then differ."""
    lines = list(_parse(text, source, delimiter="\t", quoting=csv.QUOTE_NONE))
    return lines if len({len(cells) for _, cells in lines}) == 1 else []


def _quotes_may_hide_rows(content: bytes, sample: str, file: File) -> bool:
    """Whether a TSV has a line that leaves a quote open, and may have no quoting at all."""
    if re.fullmatch(rb'(?:[^"]*+"[^"\r\n]*+")*+[^"]*+', content):
        return False
    whole_lines = sample.rpartition("\n")[0]
    return not whole_lines.strip() or bool(_parse_unquoted(whole_lines, file.source))


def _looks_quoted(cell: str) -> bool:
    """Whether a CSV writer quoted this cell, which may be cut off before its closing quote."""
    return cell.startswith('"') and ('""' in cell or cell.count('"') % 2 == 1)

"""Reads Excel workbooks, with each cell as the sheet displays it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import partial
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from misjudge.core import InputError, did_you_mean, limits
from misjudge.data.readers import base
from misjudge.data.readers.base import ErrorCell, File, FormattedNumber, GridRow, LocatedRow
from misjudge.data.readers.decoding import too_large

# How a workbook writes the characters that XML can't hold.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NUMBER_FORMAT = re.compile(r'"?([$£€]?)"?(#,##)?(0+)(?:\.(0+))?(%?)')
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def read_xlsx(file: File) -> Iterator[LocatedRow]:
    try:
        with warnings.catch_warnings():
            # Its warnings are about styles and extensions, which don't change a value.
            warnings.filterwarnings("ignore", module="openpyxl")
            lines = _read(file)
    except InputError:
        raise
    except Exception as error:  # A damaged archive fails in zipfile, zlib, XML or openpyxl.
        raise InputError(
            f"{file.source} is not a whole xlsx file ({error}). It may be cut off, locked with a "
            "password or in the old xls format. Save it again as xlsx or as CSV."
        ) from error
    width = max((len(cells) for _, cells in lines), default=0)
    if width * len(lines) > limits.UNPACKED_CELLS:
        raise too_large(file.source, "Clear the cells far to the right of the table.")
    return base.named_rows([(place, c + [""] * (width - len(c))) for place, c in lines], file)


def _read(file: File) -> list[GridRow]:
    archive = zipfile.ZipFile(io.BytesIO(file.content))
    if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
        raise too_large(file.source, "Save it as CSV.")
    is_stale = bool(_NEVER_CALCULATED.search(archive.read("xl/workbook.xml")))
    load = partial(load_workbook, read_only=True)
    with closing(load(io.BytesIO(file.content), data_only=True)) as values:
        sheet = _choose_sheet(values, file)
        xml = archive.read(sheet._worksheet_path)
        if re.search(rb"<(?:\w+:)?f[ >]", xml):
            with closing(load(io.BytesIO(file.content))) as formulas:
                _check_formulas(sheet, formulas[sheet.title], file, is_stale=is_stale)
        rows = dict(_rows(sheet, file))
    _fill_merged(rows, xml)
    return [(f"row {number}", cells) for number, cells in rows.items()]


def _choose_sheet(book: Any, file: File) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if file.part is not None:
        if file.part not in titles:
            raise InputError(
                f"{file.source} has no sheet '{file.part}'.{did_you_mean(file.part, titles)} "
                f"Its sheets are: {', '.join(titles)}."
            )
        return book[file.part]
    field_counts = {}
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        if top := [("", cells) for _, cells in islice(_rows(sheet, file), base.HEADER_WITHIN)]:
            field_counts[sheet.title] = file.count_fields(top[base.find_header(top, file)][1])
    if len(tables := [title for title, count in field_counts.items() if count > 1]) > 1:
        raise InputError(
            f"{file.source} has cases on several sheets ({', '.join(tables)}). "
            f"Name one, as in '{file.source}#{tables[0]}'."
        )
    title = max(field_counts, key=field_counts.__getitem__, default=titles[0])
    if len(titles) > 1:
        file.note("one_sheet_read", "Of {source}, only the sheet '{sheet}' was read.", sheet=title)
    return book[title]


def _cells(sheet: Any) -> Iterator[Any]:
    # Some programs state the sheet's size wrongly, and rows past it would be lost.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _rows(sheet: Any, file: File) -> Iterator[tuple[int, list[Any]]]:
    count = 0
    for number, row in enumerate(_cells(sheet), start=1):
        if (count := count + max(1, len(row))) > limits.UNPACKED_CELLS:
            raise too_large(file.source, "Save it as CSV.")
        cells = [_displayed_value(cell) for cell in row]
        while cells and cells[-1] == "":
            cells.pop()
        if base.count_filled(cells):
            yield number, cells


def _displayed_value(cell: Any) -> Any:
    value = cell.value
    if value is None or isinstance(value, bool):
        return "" if value is None else value
    if isinstance(value, str):
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
        return ErrorCell(text) if cell.data_type == "e" else text
    if isinstance(value, date | time | timedelta):
        is_day = isinstance(value, datetime) and value.time() == time()
        return str(value).partition(" ")[0] if is_day else str(value)
    # A spreadsheet keeps 15 digits, so that 0.1 + 0.2 is 0.3.
    number = float(f"{value:.15g}") if isinstance(value, float) else value
    style = _NUMBER_FORMAT.fullmatch(cell.number_format or "")
    return _format_number(number, style) if style and style[0] != "0" else number


def _format_number(number: float, style: re.Match[str]) -> str:
    sign, groups, whole, part, percent = style.groups("")
    exact = Decimal(str(number)) * (100 if percent else 1)
    with localcontext(rounding=ROUND_HALF_UP):
        digits = format(abs(exact), f"{',' if groups else ''}.{len(part)}f")
    padding = "0" * (len(whole) - len(digits.partition(".")[0]))
    shown = FormattedNumber("-" * (exact < 0) + sign + padding + digits + percent)
    shown.number = number
    return shown


def _check_formulas(values: Any, formulas: Any, file: File, *, is_stale: bool) -> None:
    """Refuses a formula that was never calculated. A script leaves its value empty or 0."""
    for shown, written in zip(_cells(values), _cells(formulas), strict=True):
        for value, cell in zip(shown, written, strict=True):
            is_empty = value.value is None and value.data_type != "str"
            if cell.data_type == "f" and (is_empty or (is_stale and value.value == 0)):
                raise InputError(
                    f"{file.source}, cell {cell.coordinate}: its formula was never calculated. "
                    "Open and save the file in a spreadsheet. If it is text that begins with =, "
                    "write it as text, or write CSV."
                )


def _fill_merged(rows: dict[int, list[Any]], xml: bytes) -> None:
    """Copies a cell that is merged down a column, such as a question, into each of its rows."""
    last = max(rows, default=0)
    for area in _MERGED.findall(xml):
        column, top, _, bottom = (bound or 0 for bound in range_boundaries(area.decode()))
        if len(rows.get(top, ())) < column:
            continue
        for cells in filter(None, map(rows.get, range(top + 1, min(bottom, last) + 1))):
            cells += [""] * (column - len(cells))
            cells[column - 1] = rows[top][column - 1]

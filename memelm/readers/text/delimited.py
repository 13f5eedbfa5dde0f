"""CSV, TSV and whitespace-separated text."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from memelm.readers.datasets.table import TextTable
from memelm.readers.text.layout import (
    PROBE_CELLS,
    Layout,
    TextRows,
    find_layout,
    is_comment,
    text_table,
)
from memelm.readers.text.names import counted
from memelm.readers.text.numbers import decimal_mark, is_number
from memelm.readers.text.separator import SEPARATORS, find_separator, split_lines

_CLEAN_GAPS = ["", "?", "NA", "NaN", "nan"]
_LARGE_BYTES = 1_000_000
_WIDEST_FOR_PANDAS = 2000  # it is slow to set up a column
_SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 200_000
_LIBSVM_ROW = re.compile(r"[-+\d.,]+(\s+\d+:[-+\d.eE]+){2,}\s*")


def read_delimited(path: Path, expected: frozenset[str]) -> TextTable:
    lines = _first_lines(path)
    if lines and all(map(_LIBSVM_ROW.fullmatch, lines[:5])):
        raise ValueError("its rows are in LIBSVM's form, index:value. Save it as CSV or as sparse ARFF.")
    separator = find_separator(lines[:100])
    rows, ends = split_lines(lines, separator)
    if rows and re.fullmatch("sep=.?", separator.join(rows[0]).strip()):  # a hint that Excel reads
        rows[0] = []
    layout = find_layout(rows, expected)
    skipped = ends[layout.first - 1] if layout.first else 0
    sample = rows[layout.first :]
    # Semicolons are the habit where 1.234 is a thousand and more, so there the cells must prove their mark.
    probe = [cell for row in sample[: max(8, PROBE_CELLS // layout.width)] for cell in row]
    has_commas = any("," in cell and is_number(cell) for cell in probe)
    mark = decimal_mark(probe, usual=None if separator == ";" or has_commas else ".")
    is_large = path.stat().st_size > _LARGE_BYTES
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        cells = _read_clean(path, separator, mark, layout, sample) if is_large and mark else None
    if cells is None:
        with path.open("rb") as file:
            file.seek(3 * (file.read(3) == b"\xef\xbb\xbf") + len("".join(lines[:skipped]).encode()))
            cells = read_cells(file.read(), separator, layout.width, first_line=skipped + 1)
    return text_table(cells, layout, mark, expected)


def _read_clean(path: Path, separator: str, mark: str, layout: Layout, sample: TextRows) -> pa.Table | None:
    """Stream numbers straight into floats, and keep no text of them. None if any row needs more care."""
    plain = re.compile(rf" *(-?(0|[1-9]\d{{0,14}})?([{mark}]\d*)?([eE][-+]?\d+)?|\?|NA) *")
    rows = [row for row in sample if len(row) == layout.width][: max(4, PROBE_CELLS // layout.width)]
    numeric = [any(map(is_number, c)) and all(map(plain.fullmatch, c)) for c in zip(*rows, strict=True)]
    if separator == mark or not any(numeric) or layout.width > _WIDEST_FOR_PANDAS:
        return None
    try:
        frame = pd.read_csv(
            path,
            sep=r"\s+" if separator == " " else separator,
            decimal=mark,
            header=None,
            skiprows=layout.first,
            compression=None,
            dtype={j: "str" for j, is_numeric in enumerate(numeric) if not is_numeric},
            keep_default_na=False,
            na_values={j: _CLEAN_GAPS if is_numeric else [""] for j, is_numeric in enumerate(numeric)},
        )
    except ValueError:
        return None
    # pandas fills a short row with gaps, so a gap in the last column may be one.
    if frame.shape[1] != layout.width or frame.iloc[:, -1].hasnans:
        return None
    if any(dtype.kind not in "iuf" for dtype in frame.dtypes[numeric]):
        return None
    columns = [
        pa.array(np.asarray(c.array, float)) if numeric[j] else pa.array(c, pa.string())
        for j, c in frame.items()
    ]
    texts = [column for column in columns if column.type == pa.string()]
    if any(pc.any(pc.match_substring_regex(pc.unique(text), '[\n\r"]|^[#%] ')).as_py() for text in texts):
        return None
    return pa.table(columns, names=list(map(str, frame)))


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    size = 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line in islice(file, _SAMPLE_LINES):
            lines.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS and len(lines) >= 12:
                break
    return lines


def read_cells(body: bytes, separator: str, width: int, first_line: int) -> pa.Table:
    """Split rows into `width` columns of text, with nulls for empty cells."""
    if separator == " ":
        body = _single_spaced(body)
    has_quotes = b'"' in body
    if has_quotes and separator != " " and b' "' in body:
        body = re.sub(rb'("[^"]*")|(?<![^%s\r\n]) +(?=")' % re.escape(separator.encode()), rb"\1", body)
    types = {str(position): pa.string() for position in range(width)}
    if not body or body.isspace():
        raise ValueError("it holds no rows of data.")
    if has_quotes and body.count(b'"') % 2:
        _explain(body, separator, width, first_line)
    conversion = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(
                column_names=list(types), block_size=min(max(1 << 22, width << 13), 1 << 30)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=has_quotes, invalid_row_handler=_skip_if_not_data
            ),
            conversion,
        )
    except pa.ArrowInvalid as error:
        _explain(body, separator, width, first_line)
        raise ValueError(f"it cannot be split into columns: {str(error)[:200]!r}.") from error


def _single_spaced(body: bytes) -> bytes:
    body = body.replace(b"\t", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in body:
        body = body.replace(b"  ", b" ")
    return body.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _is_not_data(text: str) -> bool:
    return not text.strip(SEPARATORS + "\x1a") or is_comment([text])


def _skip_if_not_data(row: pyarrow.csv.InvalidRow) -> str:
    return "skip" if _is_not_data(row.text) else "error"


def _explain(body: bytes, separator: str, width: int, first_line: int) -> None:
    """Raise an error that names the first faulty line, if any. Arrow's threads do not count lines."""
    for line, row in _numbered_rows(body, separator, first_line):
        if len(row) != width and not _is_not_data(separator.join(row)):
            raise ValueError(
                f"line {line} has {counted(len(row), 'cell')}, but the table has {width} columns."
            )


def _numbered_rows(body: bytes, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    text = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, strict=True)
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line} has a quote that is not closed where its cell ends.") from error

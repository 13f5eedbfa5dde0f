"""Tables from files that hold named arrays: MATLAB's and JSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.io

from memelm.readers.measurements.blocks import SHORTEST_SERIES, Block, Channel, likeness
from memelm.readers.measurements.columns import quantity
from memelm.readers.text.names import listing


def read_arrays(path: Path, name: str | None) -> list[Block]:
    """A block for each matrix, and for each group of vectors. `name` chooses a variable, or a path to one."""
    blocks = list(_blocks("", _load(path)))
    chosen = [block for block in blocks if name is None or f"{block.sheet}.".startswith(f"{name}.")]
    if blocks and not chosen:
        raise ValueError(f"no table is called {name!r}. They are {listing(b.sheet for b in blocks)}.")
    return chosen


def frame_block(frame: pd.DataFrame, name: str = "", above: str = "") -> Block:
    def channel(number: int, header: Any, cells: pd.Series) -> Channel:
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        if cells.dtype.kind in "Mm" or (np.isnan(values) & cells.notna()).any():
            return Channel(number, str(header), np.nan * values, text=pa.array(cells.astype(str).fillna("")))
        return Channel(number, "" if header == number - 1 else str(header), values)

    return Block(name, tuple(channel(n, *column) for n, column in enumerate(frame.items(), 1)), above)


def _load(path: Path) -> Any:
    try:
        is_json = path.suffix.lower() == ".json"
        return (
            json.loads(path.read_bytes(), object_hook=_unindexed)
            if is_json
            else scipy.io.loadmat(path, simplify_cells=True)
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON. {error}.") from error
    except (NotImplementedError, scipy.io.matlab.MatReadError) as error:
        raise ValueError(
            "it is damaged, or in MATLAB's format 7.3. Save it with save(..., '-v7')."
        ) from error


def _unindexed(members: dict[str, Any]) -> Any:
    """pandas writes a column as an object whose keys count the rows."""
    return list(members.values()) if list(members) == list(map(str, range(len(members)))) else members


def _blocks(name: str, node: Any, above: str = "") -> Iterator[Block]:
    """Vectors stand side by side, as do matrices that are named for a quantity, such as V and I."""
    depth = _depth(node)
    if isinstance(node, dict):
        members = {key: value for key, value in node.items() if not key.startswith("__")}
        above += "".join(f"{key} = {value}\n" for key, value in members.items() if not _depth(value))
        columns = {}
        for key, value in members.items():
            if _depth(value) == 1 or (_depth(value) == 2 and quantity(Channel(1, key, np.empty(0)))):
                columns[key] = _upright(value).rename(columns=lambda _, key=key: key)
            else:
                yield from _blocks(f"{name}.{key}".lstrip("."), value, above)
        if columns:
            yield frame_block(pd.concat(columns.values(), axis=1), name, above)
    elif depth in (1, 2):
        yield frame_block(_upright(node), name, above)
    elif depth and all(isinstance(row, dict) and not any(map(_depth, row.values())) for row in node):
        yield frame_block(pd.DataFrame(list(node)), name, above)  # a record per row
    elif depth:
        for number, member in enumerate(node, 1):
            yield from _blocks(f"{name}.{number}".lstrip("."), member, above)


def _depth(node: Any) -> int:
    """0 for a setting, 1 for a vector, 2 for a matrix, and more for what holds tables."""
    if isinstance(node, dict):
        return 3
    has_members = bool(node) if isinstance(node, list) else isinstance(node, np.ndarray) and node.size > 1
    return 1 + _depth(node[0]) if has_members else 0


def _upright(rows: Any) -> pd.DataFrame:
    """With each series down a column."""
    frame = pd.DataFrame(rows.tolist() if isinstance(rows, np.ndarray) and rows.dtype.hasobject else rows)
    if min(frame.shape) < SHORTEST_SERIES:
        return frame.T if frame.shape[1] > len(frame) else frame
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    return frame.T if likeness(values.T) > likeness(values) else frame

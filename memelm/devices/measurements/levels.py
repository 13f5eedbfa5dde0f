"""The spread of programmed levels. All in S."""

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

_MIN_READS = 3
_MIN_SEPARATION = 0.5  # share of the variance that the levels must explain
_ASTRAY_RUN = 12  # rows in succession that mostly lie nearer another level


def level_spread(
    conductance: np.ndarray, level: np.ndarray, before: np.ndarray | None = None
) -> pd.DataFrame:
    """A row per level: its `cells`, `median`, `mean`, `sigma` and `correlation` with earlier reads."""
    if len(conductance) != len(level):
        raise ValueError(
            f"It has {len(conductance)} reads for {len(level)} cells. Rows must be the same cells."
        )
    reads = pd.DataFrame({"level": level, "now": conductance}).dropna()
    table = reads.groupby("level").now.agg(cells="count", median="median", mean="mean", sigma="std")
    table = table.reindex(sorted(set(level[~pd.isna(level)])))
    if len(table) < 2 or not (table.cells >= _MIN_READS).all():
        raise ValueError(
            f"A spread needs two levels or more with {_MIN_READS} reads each; there are {len(table)}, "
            f"the smallest with {table.cells.fillna(0).min():g}."
        )
    errors = reads.now - reads.level.map(table["mean"])
    if not errors.var() < (1 - _MIN_SEPARATION) * reads.now.var():
        raise ValueError("Reads differ as much within a level as between levels. Check each row's level.")
    if before is not None:
        pairs = reads.assign(before=pd.Series(before)).groupby("level")[["now", "before"]]
        table["correlation"] = pairs.corr().xs("now", level=1).before.fillna(0).clip(-1, 1)
    return table.rename_axis("level")


def first_astray(conductance: np.ndarray, level: np.ndarray) -> int | None:
    """The row from which reads stop matching their levels, as they do after a row that is missing."""
    error = np.abs(conductance - pd.Series(conductance).groupby(level).transform("median").to_numpy())
    read = np.flatnonzero(~np.isnan(error))
    usual = pd.Series(error[read]).groupby(level[read]).transform("median").to_numpy()
    astray = error[read] > np.maximum(10 * usual, 0.02 * np.ptp(conductance[read]))
    runs = np.flatnonzero(uniform_filter1d(astray.astype(float), _ASTRAY_RUN, mode="constant") > 0.7)
    return int(read[runs[0]]) if runs.size else None

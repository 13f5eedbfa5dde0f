"""The drift law G (1 + t / onset)^-ν, from reads of cells against time."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

_FEWEST_READS = 5


def drift_table(reads: pd.DataFrame) -> pd.DataFrame:
    """A row per run: device, reads, `conductance` at time 0, `exponent` and its `error`, `onset`, and `age`.

    The runs share one onset. ln G is linear in the other two, so only the onset is searched for.
    """
    if reads.time.isna().all():
        raise ValueError(
            "It has no column of time. Name one with --time; or, for later reads of programmed levels, "
            "give one file of the kind levels first, and this one as retention:age=SECONDS."
        )
    runs = [
        run.assign(age=ages(run.time))
        for _, run in reads.dropna(subset=["time", "conductance"]).groupby("run")
    ]
    if not runs or min(run.age.nunique() for run in runs) < _FEWEST_READS:
        raise ValueError(f"A drift law needs {_FEWEST_READS} reads of each cell, at different times.")

    def fitted(log_onset: float) -> list[tuple[np.ndarray, np.ndarray]]:
        lines = ((-np.log1p(run.age / np.exp(log_onset)), np.log(run.conductance)) for run in runs)
        return [
            (line := np.polyfit(x, y, 1), (y - np.polyval(line, x)).to_numpy() / [[1], [x.std()]])
            for x, y in lines
        ]

    times = pd.concat([run.age for run in runs])
    bounds = np.log([times[times > 0].min() / 100, times.max()])
    best = minimize_scalar(
        lambda x: sum(np.sum(r[0] ** 2) for _, r in fitted(x)), bounds=bounds, method="bounded"
    )
    rows = [
        {"device": run.device.iloc[0], "reads": len(run), "conductance": np.exp(level), "exponent": exponent}
        | {
            "error": np.sqrt(np.mean(misses[1] ** 2) / (len(run) - 3)),
            "onset": np.exp(best.x),
            "age": run.age.max(),
        }
        for run, ((exponent, level), misses) in zip(runs, fitted(best.x), strict=True)
    ]
    return pd.DataFrame(rows, index=pd.Index([run.run.iloc[0] for run in runs], name="run"))


def ages(time: pd.Series) -> pd.Series:
    """A clock that starts later than the run lasts is the time of day, and counts from the first read."""
    is_since_programming = 0 <= time.min() < time.max() - time.min()
    return time if is_since_programming else time - time.min()

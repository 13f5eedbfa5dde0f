"""The high and the low state of each cycle, and how they vary."""

import numpy as np
import pandas as pd

STATES = {"g_off": "high resistance", "g_on": "low resistance"}
_FEWEST = 3  # cycles, or devices, that give a spread
_CLEAR = 0.8  # share of the variance of ln G that two states explain, if reads alone are to tell them apart
_FORMING = 5  # robust deviations by which a pristine device is more resistive than ever after


def cycles_of(reads: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pair the reads of a cycling log. Of reads that repeat a state, as after a retry, the last one counts.

    Returns the reads with their `cycle` and whether each `is_on`, and each cycle's `g_off` and `g_on`.
    """
    marked = []
    for _, own in reads.groupby("device", sort=False, dropna=False):
        is_on = _is_on(own)
        changes = np.cumsum(np.diff(is_on, prepend=is_on[0]) != 0)
        marked.append(own.assign(is_on=is_on, cycle=changes // 2 + 1))
    reads = pd.concat(marked)
    last = reads.groupby(["device", "cycle", "is_on"], sort=False, dropna=False).conductance.last().unstack()
    cycles = last.reindex(columns=[False, True]).set_axis(list(STATES), axis=1).reset_index()
    whole = cycles.dropna(subset=list(STATES))
    if whole.empty or np.mean(whole.g_on > whole.g_off) < 0.8:
        raise ValueError("Its reads do not alternate between a high and a low resistance. Check the columns.")
    if whole.groupby("device", dropna=False).size().max() < _FEWEST:
        raise ValueError(f"Cycle-to-cycle noise needs a cell with {_FEWEST} cycles or more.")
    return reads, cycles


def _is_on(reads: pd.DataFrame) -> np.ndarray:
    """By two labels; or by turns; or, where retries break the turns, by two clear clusters of ln G."""
    logs = np.log(reads.conductance)
    state = reads.level.to_numpy() if reads.level.nunique(dropna=False) == 2 else np.arange(len(reads)) % 2
    if reads.level.nunique(dropna=False) != 2 and (threshold := _between_clusters(logs.dropna().to_numpy())):
        cluster = (logs.ffill().bfill() > threshold).to_numpy()
        stays = np.diff(np.flatnonzero(np.diff(cluster, prepend=~cluster[0])))
        state = cluster if (stays % 2 == 0).any() else state  # a pulse that just fails keeps the turns
    return state == logs.groupby(state).median().fillna(-np.inf).idxmax()


def _between_clusters(values: np.ndarray) -> float | None:
    """Otsu's threshold, if it explains most of the variance."""
    if len(values) < 2 * _FEWEST or not values.var():
        return None
    ordered, below = np.sort(values), np.arange(1, len(values))
    explained = np.cumsum(ordered - values.mean())[:-1] ** 2 / (below * below[::-1]) / values.var()
    return float(ordered[explained.argmax()]) if explained.max() > _CLEAR else None


def is_forming(cycles: pd.DataFrame) -> pd.Series:
    """Which rows are a device's first cycle, and start from far below all its later high states."""
    logs = np.log(cycles.g_off)
    by_device = logs.groupby(cycles.device, dropna=False)
    below = by_device.transform("median") - logs
    usual = 1.48 * below.abs().groupby(cycles.device, dropna=False).transform("median")
    is_far = below > np.maximum(_FORMING * usual, np.log(10))
    return (cycles.cycle == 1) & is_far & (by_device.transform("count") > _FEWEST)


def state_spread(cycles: pd.DataFrame) -> pd.DataFrame:
    """A row for the high- and one for the low-resistance state, from a row per cycle. Conductances are in S.

    `cycle_sigma` and `cell_sigma` split the deviation of ln G into that of one device from cycle to cycle,
    and that between devices. Either is NaN if too few were measured; with one cycle each, `cell_sigma` holds
    both. `first` and `last` are the medians of the run's first and last tenth. A forming cycle is left out.
    """
    cycles = cycles[~is_forming(cycles)]
    rows = {}
    for column, state in STATES.items():
        conductance = cycles[column][cycles[column] > 0]
        logs = np.log(conductance).groupby(cycles.device, dropna=False)
        counts, n = logs.count(), logs.transform("count")
        within = (
            (logs.var() * (counts - 1)).sum() / (counts - 1).sum()
            if (counts - 1).sum() >= _FEWEST - 1
            else np.nan
        )
        between = logs.mean().var() - np.nan_to_num(within) * np.mean(1 / counts)
        rows[state] = {
            "cells": len(counts),
            "cycles": counts.max(),
            "median": conductance.median(),
            "mean": conductance.mean(),
            "sigma": conductance.std(),
            "cycle_sigma": np.sqrt(within),
            "cell_sigma": np.sqrt(np.maximum(between, 0)),
            "first": conductance[logs.cumcount() < n / 10].median(),
            "last": conductance[logs.cumcount(ascending=False) < n / 10].median(),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("state")

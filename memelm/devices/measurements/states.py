"""The high and the low state of each cycle, and how they vary."""

import numpy as np
import pandas as pd

STATES = {"g_off": "high resistance", "g_on": "low resistance"}
_FEWEST = 3  # cycles, or devices, that give a spread
_CLEAR = 0.8  # share of the variance of ln G that two states explain, if reads alone are to tell them apart
_FORMING = 5  # deviations by which a pristine device is more resistive than in its next cycles
_WORN = 0.25  # of its first ln(on/off), which a worn device never reaches again
_STRETCH = 10  # cycles that show how a device starts, or that it has failed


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
    beyond_chance = min(0.5 + 2 / np.sqrt(len(whole) + 1), 0.8)  # four standard errors; states may overlap
    if whole.empty or (np.mean(whole.g_on > whole.g_off) < beyond_chance and reads.level.nunique() != 2):
        raise ValueError(
            "Its reads do not alternate between a high and a low resistance. Name the states' columns with "
            "high= and low=, or the column of states with level=."
        )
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
        keeps_turns = (stays % 2).all() and np.median(stays) == 1  # as it does if a pulse just fails
        state = state if keeps_turns else cluster
    return state == logs.groupby(state).median().fillna(-np.inf).idxmax()


def _between_clusters(values: np.ndarray) -> float | None:
    """Otsu's threshold, if it explains most of the variance."""
    if len(values) < 2 * _FEWEST or not values.var():
        return None
    ordered, below = np.sort(values), np.arange(1, len(values))
    explained = np.cumsum(ordered - values.mean())[:-1] ** 2 / (below * below[::-1]) / values.var()
    return float(ordered[explained.argmax()]) if explained.max() > _CLEAR else None


def in_service(cycles: pd.DataFrame) -> pd.DataFrame:
    """Without each device's forming cycle, and without those after it wore out."""
    return pd.concat([_in_service(own) for _, own in cycles.groupby("device", sort=False, dropna=False)])


def _in_service(cycles: pd.DataFrame) -> pd.DataFrame:
    if len(cycles) <= _FEWEST:
        return cycles
    first, *early = np.log(cycles.g_off.iloc[: _STRETCH + 1])
    is_forming = pd.Series(early).median() - first > max(_FORMING * pd.Series(early).std(), np.log(10))
    window = np.log(cycles.g_on / cycles.g_off).to_numpy()
    at_first = pd.Series(window[1:_STRETCH]).median()
    life = np.flatnonzero(window > _WORN * at_first).max(initial=-1) + 1
    is_worn = at_first > np.log(2) and life + _STRETCH <= len(cycles)
    return cycles.iloc[int(is_forming) : life if is_worn else None]


def state_spread(cycles: pd.DataFrame) -> pd.DataFrame:
    """A row for the high- and one for the low-resistance state, from a row per cycle. Conductances are in S.

    `cycle_sigma` and `cell_sigma` split the deviation of ln G into that of one device from cycle to cycle,
    and that between devices. Either is NaN if too few were measured; with one cycle each, `cell_sigma` holds
    both. `first` and `last` are the medians of their first and last tenth. Only cycles in service count.
    """
    cycles = in_service(cycles)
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

"""The table of a layer's cells."""

import numpy as np
import pandas as pd

from memelm.hardware.layer import ChipLayer


def cell_table(layer: ChipLayer) -> pd.DataFrame:
    """A row per cell: its place in the layer and in its tile, its neuron and sign, and its conductance in S.

    A reference column has the neuron -1. After write-verify there are `target`, `pulses` and `missed` too,
    and with a scheme `disturbance`, `energy` and `time`.
    Weights in slices add `slice`, from 0 for the least significant.
    """
    array = layer.array
    neuron, sign = np.full((2, array.shape[1]), -1)
    sign[layer.columns[0]] = 1
    for columns in layer.mapping.holders(array.shape[1]):
        neuron[columns] = np.arange(layer.n_outputs)
    tile_col, col_in_tile = np.empty((2, array.shape[1]), int)
    for tile, cols in enumerate(array.column_groups()):
        tile_col[cols], col_in_tile[cols] = tile, np.arange(cols.stop - cols.start)
    written = {} if layer.writing is None else vars(layer.writing)
    slices = len(layer.mapping.significance)
    row, col = np.indices(array.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "row": row,
            "col": col,
            "tile_row": row // array.tile_rows,
            "tile_col": tile_col[col],
            "row_in_tile": row % array.tile_rows,
            "col_in_tile": col_in_tile[col],
            "neuron": neuron[col],
            "sign": sign[col],
            **({"slice": col * slices // array.shape[1]} if slices > 1 else {}),
            "conductance": np.ravel(array.conductance),
            **{name: np.ravel(values) for name, values in written.items() if values is not None},
        }
    )

"""Which of a ratio's weights belongs to each row of a regression's frame.

Labels and positions are not enough: a frame that was sorted and renumbered still has the same
ones. So they are checked against the rows' values, wherever the frame has those.
"""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.formula.columns import has_column, per_row
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.features.columns import single_precision

_REMEDY = (
    "Pass ratio.predict(data) to evaluate it at these rows, or ratio.weights if they are the same "
    "rows with a column recoded."
)


def weights_for(ratio: FittedRatio, frame: pd.DataFrame) -> Floats:
    """Return a weight for each row of `frame`, or refuse."""
    (train, test), coded = ratio.samples, None
    if all(has_column(frame, name) for name in ratio.coding.columns):
        with suppress(MixregError):
            coded = ratio.coding.code(frame)
    weights = train.series(ratio.weights, "weight").to_numpy()
    positions = pd.Series(np.arange(len(weights)), train.index)
    try:
        at = per_row(
            frame, positions if ratio.indexed else positions.to_numpy(), "The ratio"
        ).to_numpy()
    except MixregError:
        at = None
    if coded is not None:
        keys, known, other = (_keys(rows.matrix) for rows in (coded, train, test))
        if at is not None:
            both = train.kept[at] & coded.kept
            if np.array_equal(known[(np.cumsum(train.kept) - 1)[at[both]]], keys[both[coded.kept]]):
                return weights[at]
        if np.array_equal(np.sort(keys), np.sort(other)) and not np.array_equal(
            np.sort(known), np.sort(other)
        ):
            raise MixregError(
                "These rows were the ratio's second sample, so it points the wrong way. The rows "
                "to be weighted come first: densratio(train, test)."
            )
        distinct, first = np.unique(known, return_index=True)
        found = pd.Index(distinct).get_indexer(keys)
        if (found >= 0).all() and train.mass is None:
            return coded.series(ratio.weights[first[found]], "weight").to_numpy()
    # The columns of arrays have names of ours, which the frame may use for something else.
    is_other = coded is not None and (ratio.indexed or np.isin(keys, known).mean() > 0.5)
    if at is None or is_other or _is_reordered(ratio, frame, at):
        raise MixregError(f"The data are not the ratio's training rows in their order. {_REMEDY}")
    return weights[at]


def _keys(matrix: Floats) -> np.ndarray:
    # Splines and the like can differ in their last digits from one batch of rows to another.
    frame = pd.DataFrame(single_precision(matrix) + 0.0)
    return pd.util.hash_pandas_object(frame.fillna(np.inf), index=False).to_numpy()


def _is_reordered(ratio: FittedRatio, frame: pd.DataFrame, at: Ints) -> bool:
    """Say whether the frame has a feature's values, under any name, but only in another order."""
    train, by_content = ratio.samples[0], defaultdict(list)
    kept = train.kept[at]
    for _, values in frame.select_dtypes("number").items():
        floats = values.to_numpy(float, na_value=np.nan)[kept]
        by_content[np.sort(floats).tobytes()].append(floats)
    for feature in train.matrix[(np.cumsum(train.kept) - 1)[at[kept]]].T:
        twins = by_content[np.sort(feature).tobytes()] if len(np.unique(feature)) > 2 else []
        if twins and not any(np.array_equal(twin, feature, equal_nan=True) for twin in twins):
            return True
    return False

"""How the units, which are groups or else rows, fall into the components."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.formula import lazy
from mixreg.formula.columns import as_frame, identities, per_row
from mixreg.regression import asking, predictions
from mixreg.regression.data.rows import Data
from mixreg.regression.fitted import Fitted
from mixreg.regression.origin import Origin
from mixreg.regression.predictions import GROUPS, RESPONSE, PerRow, Predictor


def assigned_sums(fit: Fitted) -> Floats:
    """Return the sums of the posteriors over the units that each component is the likeliest for."""
    return np.sum(fit.prepared.over_data(partial(_assigned_sums, fit.predictor)), axis=0)


def _assigned_sums(predictor: Predictor, data: Data) -> Floats:
    sums = []
    for block in predictor.sample(data, [RESPONSE, GROUPS]).split(4 * predictions.BLOCK_ROWS):
        posteriors = predictor.mixture.posterior(block)
        is_likeliest = posteriors.argmax(axis=1) == np.arange(posteriors.shape[1])[:, None]
        sums.append(is_likeliest * block.unit_weights @ posteriors)
    return np.sum(sums, axis=0)


def classification_table(fit: Fitted) -> pd.DataFrame:
    """Return the mean posteriors of the units, by their likeliest component."""
    sums = assigned_sums(fit)
    with np.errstate(invalid="ignore"):
        means = sums / sums.sum(axis=1, keepdims=True)
    return pd.DataFrame(means, fit.components.rename("assigned"), fit.components)


def group_posteriors(fit: Fitted, origin: Origin, newdata: Any) -> pd.DataFrame:
    """Return a row of posteriors for each group, in the order of their labels."""
    if not fit.model.grouped:
        raise MixregError("by='group' needs a fit with groups=.")
    if newdata is None and fit.prepared.remote is None:
        posteriors = fit.mixture.posterior(fit.sample)[fit.sample.unit_starts]
        return _sorted(pd.DataFrame(posteriors, origin.group_labels, fit.components))
    if not fit.coding.groups:
        raise MixregError("The groups of new data are unknown. Fit with groups= naming a column.")
    question = asking.per_component(fit, predictions.posteriors, RESPONSE, GROUPS)
    answer = partial(_of_frame, question, fit.predictor, fit.coding.groups)
    newdata = origin.data(fit) if newdata is None else newdata
    if lazy.is_lazy(newdata):
        return lazy.map_frame(lazy.as_frame(newdata), answer).clear_divisions()
    return answer(as_frame(newdata, "newdata"), 0)


def _of_frame(
    question: PerRow, predictor: Predictor, name: str, frame: pd.DataFrame, _: int
) -> pd.DataFrame:
    data, labels = predictor.read(frame, question.needs), per_row(frame, name, "groups")
    rows = question(predictor, data, Workers()).set_axis(pd.Index(labels))[data.rows.kept]
    return _sorted(rows[~pd.Index(identities(labels, "groups")[data.rows.kept]).duplicated()])


def _sorted(table: pd.DataFrame) -> pd.DataFrame:
    # Unlike sort_index, this takes labels that are partly numbers and partly text.
    return table.iloc[np.argsort(table.index.factorize(sort=True)[0])]

from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from mixreg import MixregError
from mixreg.imaging.scoring import score_map


@pytest.mark.parametrize(("found", "true"), [(4, 4), (2, 5), (5, 3), (1, 3), (1, 1)])
def test_scores_match_independent_references(found, true):
    generator = np.random.default_rng(found + true)
    truth = generator.integers(0, true + 1, (30, 20))
    labels = (truth + generator.integers(0, 2, truth.shape)) % found + 1
    labels[0] = 0
    both = (labels > 0) & (truth > 0)
    ours, theirs = labels[both], truth[both]
    best = max(np.mean(np.array(order)[ours - 1] == theirs) for order in permutations(range(1, 6)))
    assert score_map(labels, truth).to_dict() == pytest.approx(
        {
            "accuracy": best,
            "ari": adjusted_rand_score(theirs, ours),
            "nmi": normalized_mutual_info_score(theirs, ours),
            "pixels": both.sum(),
        }
    )


@pytest.mark.parametrize(
    "truth",
    [
        [[7, 7, 90, 0]],
        [[7, 7, 90, -1]],
        [[[7], [7], [90], [np.nan]]],
        [["corn", "corn", "hay", ""]],
        [["corn", "corn", "hay", None]],
        np.ma.array([[True, True, False, True]], mask=[[0, 0, 0, 1]]),
    ],
)
def test_ways_to_leave_a_pixel_unlabelled(truth):
    assert score_map(np.array([[2, 2, 1, 1]]), truth).tolist() == pytest.approx([1, 1, 1, 3])


@pytest.mark.parametrize(
    ("truth", "message"),
    [([[0, 0]], "No pixel"), ([[0.5, 1]], "fractions")],
)
def test_refusals(truth, message):
    with pytest.raises(MixregError, match=message):
        score_map(np.array([[1, 2]]), truth)

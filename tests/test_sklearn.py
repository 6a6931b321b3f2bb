import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from mixreg.sklearn import DensRegRegressor, MixRegRegressor


@pytest.mark.filterwarnings(
    "ignore::mixreg.MixregWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize("kind", [MixRegRegressor, DensRegRegressor])
def test_check_estimator(kind):
    outcomes = check_estimator(kind(), on_fail=None)
    assert len(outcomes) > 40
    assert {o["check_name"]: o["exception"] for o in outcomes if o["status"] == "failed"} == {}


def test_a_grid_search_over_a_pipeline(lines):
    def log_density(pipeline, X, y):
        return pipeline[-1].log_density(pipeline[:-1].transform(X), y).mean()

    pipeline = make_pipeline(StandardScaler(), MixRegRegressor())
    grid = {"mixregregressor__K": [1, 2], "mixregregressor__weights": ["constant", "logistic"]}
    for scoring in (None, log_density):
        search = GridSearchCV(pipeline, grid, scoring=scoring).fit(lines[["x"]], lines["y"])
        assert list(search.best_params_.values()) == [2, "logistic"]


@pytest.mark.parametrize("kind", [MixRegRegressor, DensRegRegressor])
def test_quantiles_and_intervals_cover_new_rows(kind, two_lines):
    train, test = two_lines(600), two_lines(2000, seed=2)
    model, y = kind().fit(train[["x"]], train["y"]), test["y"].to_numpy()
    lower, upper = model.predict_interval(test[["x"]], level=0.8).T
    assert ((lower < y) & (y < upper)).mean() == pytest.approx(0.8, abs=0.05)
    below = y[:, None] < model.predict_quantiles(test[["x"]], [0.25, 0.5])
    assert below.mean(axis=0) == pytest.approx([0.25, 0.5], abs=0.05)

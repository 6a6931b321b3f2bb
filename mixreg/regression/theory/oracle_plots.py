"""The plots of the oracle inequality: what each one draws."""

from functools import partial

from matplotlib.axes import Axes

from mixreg.mixture.inference.divergences import RISKS
from mixreg.regression.theory import oracle_summary, risk_plots
from mixreg.regression.theory.findings import Findings
from mixreg.results.figures import Draw
from mixreg.selection.plots import dimension_jump

_CAPTIONS = {
    "tradeoff": "The bracket is the bias proxy plus pen/n. The inequality is about its minimum.",
    "jump": "The model that each penalty would select.",
    "held_out": "Differences in held-out log-loss estimate differences in KL risk.",
    "stability": "How often each model is selected when the whole analysis is repeated.",
    "risk": "The risks of each model. The oracle's is the least.",
}


def plots_of(oracle: Findings) -> dict[str, Draw]:
    """Return the plots of what was computed, by kind."""
    plots = {"tradeoff": _tradeoff, "jump": _jump}
    if "held_out" in oracle.table:
        plots["held_out"] = _held_out
    if "subsample_share" in oracle.table:
        plots["stability"] = _stability
    if oracle.risk is not None:
        plots["risk"] = _risks
    return {kind: partial(draw, oracle) for kind, draw in plots.items()}


def captioned(oracle: Findings, without: str = "") -> dict[str, Draw]:
    """Return the plots by their captions."""
    return {_CAPTIONS[kind]: draw for kind, draw in plots_of(oracle).items() if kind != without}


def _by_dimension(oracle: Findings, ax: Axes, names: dict[str, str], *words: str) -> None:
    curves = {name: oracle.table[column].to_numpy() for column, name in names.items()}
    dimensions = oracle.table["n_params"].to_numpy()
    risk_plots.by_dimension(ax, dimensions, curves, oracle.selected, *words)


def _tradeoff(oracle: Findings, ax: Axes) -> None:
    names = {"bracket": "bracket", "estimated_risk": "estimated risk"}
    names |= {"bias": "bias proxy", "penalty": "pen/n"}
    _by_dimension(oracle, ax, names, "Bias against penalty", "KL, up to a constant")


def _risks(oracle: Findings, ax: Axes) -> None:
    source = f"against {oracle.truth}" if oracle.truth else "by parametric bootstrap from the fit"
    names = dict(zip(RISKS, oracle_summary.risk_names(oracle.rho), strict=True))
    _by_dimension(oracle, ax, names, "Risks", "risk", source)


def _jump(oracle: Findings, ax: Axes) -> None:
    path = oracle.kappa_path.join(oracle.table["n_params"], on="model")
    marks = {"used": oracle.kappa, "slope s": oracle.slope}
    kappas, dimensions = path[["kappa_from", "n_params"]].to_numpy().T
    dimension_jump(ax, kappas, dimensions, marks)


def _held_out(oracle: Findings, ax: Axes) -> None:
    columns = ["n_params", "held_out", "held_out_error", "estimated_risk"]
    dimensions, losses, errors, risks = oracle.table[columns].to_numpy().T
    at = oracle.selected
    risk_plots.held_out(ax, dimensions, losses, errors, risks - risks[at], at)


def _stability(oracle: Findings, ax: Axes) -> None:
    shares = oracle_summary.resampled_shares(oracle.table)
    shown = shares[shares.any(axis=1) | oracle.table["selected"] | (len(shares) <= 10)]
    bars = {name: share.to_numpy() for name, share in shown.items()}
    risk_plots.stability(ax, oracle.names[shown.index].tolist(), bars)

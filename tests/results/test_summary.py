import pytest

from mixreg import datasets, mixreg
from mixreg.results import numbers
from mixreg.results.summary import Table


def test_the_table_of_a_summary():
    fit = mixreg("Equivalence ~ NO", datasets.load("ethanol"), weights="~ NO", K=2)
    lines = [" ".join(line.split()) for line in str(fit.summary()).splitlines()]
    assert lines[2] == "log-likelihood 123.621 8 parameters AIC -231.24 BIC -211.42 converged"
    assert "NO -0.417 0.241 -1.73 0.083 -0.889 0.055" in lines


def test_users_text_stays_text(lines):
    data = lines.assign(g=lines["g"].map({"a": "0", "b": "<i>g</i>", "c": "a_b%$"}))
    summary = mixreg("y ~ g", data, K=1).summary()
    assert "g[T.<i>g</i>]" in str(summary)
    assert "&lt;i&gt;g&lt;/i&gt;" in summary._repr_html_()
    assert "<i>" not in summary._repr_html_()
    assert r"a\_b\%\$" in summary.as_latex()


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.248491, 0.0085, "1.24849"),
        (-1.2e6, 3e3, "-1200000"),
        (3.14159e-9, 1e-10, "3.142e-09"),
        (42.731, float("nan"), "42.73"),
    ],
)
def test_estimates_show_the_digits_that_their_errors_support(value, error, text):
    assert numbers.to_error(value, error) == text


def test_a_long_table_is_split_between_pages_of_latex():
    table = Table(["name", "value"], [[f"r{at}", "-1"] for at in range(70)], breaks=[10, 35])
    first, second = table.latex().split(r"\begin{tabular}")[1:]
    assert [part.count("& $-$1") for part in (first, second)] == [35, 35]
    assert "name & value" in second

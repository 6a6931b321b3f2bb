"""Formulas as R users write them, and a table with tied values to try them on."""

import numpy as np
import pandas as pd

RATINGS = ["not at all", *map(str, range(1, 10)), "completely"]
FACTORS = {
    "f": ["placebo", "low", "high"],
    "o": ["lo", "mid", "hi"],
    "rating": RATINGS,
    "dose": ["1", "5", "50"],
    "agree": ["never", "rarely", "sometimes", "often", "always"],
}
"""The columns that are factors, with their levels. Nobody answers "rarely"."""


def table(rows=240, seed=0):
    """Return rounded measurements, counts, a heap of zeros, text, factors and a logical."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.uniform(0.5, 10, rows).round(1),
            "z": rng.normal(size=rows).round(2),
            "w": rng.lognormal(size=rows).round(2) + 0.25,
            "age": rng.integers(18, 81, rows),
            "k": rng.choice([2, 3, 4, 7], rows),
            "zeros": (rng.random(rows) > 0.4) * rng.gamma(2, 2, rows).round(1),
            "capped": np.minimum(rng.integers(1, 17, rows), 10),
            "g": rng.choice(["a", "b", "c"], rows),
            "h": rng.choice(["u", "v"], rows),
            "code": rng.choice(["10", "20", "100"], rows),
            "b": rng.random(rows) < 0.4,
            "Sepal.Length": rng.uniform(4, 8, rows).round(1),
            "my var": rng.normal(size=rows).round(1),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
        }
    )
    for name, levels in FACTORS.items():
        answers = rng.choice([level for level in levels if level != "rarely"], rows)
        data[name] = pd.Categorical(answers, levels, ordered=name == "o")
    signal = np.sin(data["x"]) + data["z"] * (data["g"] == "b")
    return data.assign(y=(8 + signal + rng.normal(size=rows)).round(2))


DOTTED = ["y", "x", "z", "g", "b"]
"""The columns that a formula with a dot is given."""

TERMS = """
1
x
x + z + g
x * z
x * g
g * h
g * h * x
g * h * f
x:z
x:g
g:h
g:h:x
g + g:h
h + g:h
h + g + g:h
g + x:g
x + x:g
g / x
g / h
g / h / x
g / (x + z)
(g + h) / x
g / x - 1
x %in% g
g + h %in% g
x %in% (g + h)
(x + z) %in% g
(x + z + g)^2
(x + z + g + h)^3
(x + z + g)^2 - x:z
(x + z) * (g + h)
(x + z):(g + h)
x * z * g - x:z:g
x * g - x
x * g - g
g * h - g
x:z + x:g
x:g + g:h
x:g + z:g
x:g + x:h
g:h + h:f
x + x + z
x:x + z
z:x + x:z
0 + x
x - 1
-1 + g
x + -1
0 + g + h
0 + x + g
0 + g:h
0 + g * h
0 + x:g
0 + x:g + h
0 + x + x:g
0 + b
0 + b + g
1 + x - 1
x - 1 + 1
x + 0
x - 0
z + (x - 1)
x * (g - 1)
z + (0 + g)
(1 + x):g
(1 + x) * g
z - (x - 1)
x + z - w
.
. - g
. - 1
.^2
. * g
. + I(x^2)
. + x:g - b
(. - b)^2
b
b * x
b:x
b:g
b * g
f
f * x
Sepal.Length + `my var`
log(Sepal.Length):`my var`
day
x + offset(z)
x + offset(log(w))
offset(z) + offset(w) + g
x * offset(z)
g + x:offset(z)
0 + x + offset(2 * z)
x + I(x^2) + I(x^3)
I(x * z)
I(x / w)
I(1 / x)
I(x^-1)
I(x^0.5)
I(x^(1/3))
I(-x^2)
I(2^-z^2)
I(x - 5) * g
I((age - 50) / 10)
I(age^2 / 100)
I(x + z) + I(x - z)
I(age %% 7)
I(age %/% 10)
I(-age %% 7)
I(2 * age %% 7)
I(age %/% 10 * 10)
I(x %% 0.5)
I(x %/% 0.1)
I(z %% 1)
I(x > 5)
I(x > 5) * z
I(x > 5):z
I(x >= 5 & z < 0)
I(x < 2 | x > 8)
I(!b)
I(b):x
I(!x > 5)
I(b & x > 5 | z > 1)
I(b * x)
I(b + (x > 5))
I(-b)
I((x > 5) * (x - 5))
I(xor(b, x > 5))
(x > 5)
(x > 5) * z
(g == "a") + x
I(g == "a")
I(g != "a"):x
I(k == 3)
I(k == "3")
I(dose == 5)
I(b == TRUE)
I(g %in% c("a", "c"))
I(!g %in% c("a", "c"))
I(!(k %in% c(2, 7)))
I(k %in% 3:4)
I(k %in% 3:2)
I(round(z) %in% -1:1)
I(k %in% (1:2 + 1))
I(dose %in% c(1, 50))
I(age %in% seq(20, 80, by = 5))
I(o > "lo")
I(o >= "mid") + x
I(o < "hi"):x
I(day >= as.Date("2020-07-01"))
as.numeric(day - as.Date("2020-01-01"))
log(x)
log(x + 1)
log(x, 2)
log(x, base = 10)
floor(log(age * 25, 10))
log10(w) + log2(x) + log1p(zeros)
log(x) * log(w)
log(x / w)
I(log(x)^2)
sqrt(x) + exp(z) + abs(z)
exp(-x / 2)
sin(2 * pi * x / 10) + cos(2 * pi * x / 10)
asinh(z) + atan(x) + tanh(z)
asin(sqrt(x / 10))
qlogis(x / 11) + plogis(z)
qnorm(x / 11) + pnorm(z)
lgamma(k)
sign(z) + floor(x) + ceiling(w)
trunc(z)
round(x)
round(z, 1)
round(w, digits = 1)
round(age, -1)
signif(w, 2)
pmax(x - 5, 0) + x
pmin(x, 5) + pmax(x, 5)
pmin(pmax(z, -1), 1)
pmax(0, x - 3, z)
ifelse(x > 5, 1, 0)
ifelse(x > 5, x, 0)
ifelse(x > 5, TRUE, FALSE):z
ifelse(g == "a", x, z)
ifelse(x > 5, "high", "low")
ifelse(x > 7, "high", ifelse(x > 3, "mid", "low"))
ifelse(g == "a", "other", g)
ifelse(zeros > 0, log(zeros), 0)
ifelse(test = b, yes = 1, no = -1)
ifelse(k - 2, x, z)
rowMeans(cbind(x, z, w))
rowSums(cbind(x > 5, z > 0, b))
cbind(x, z)
findInterval(x, c(2, 5, 8))
scale(x)
scale(x) * scale(z)
scale(x, scale = FALSE)
scale(x, center = FALSE)
scale(x, center = 5, scale = 2)
scale(x, TRUE, FALSE)
scale(log(w))
scale(b)
scale(x, center = median(x), scale = IQR(x))
scale(x) + I(scale(x)^2)
poly(x, 2)
poly(x, 3) * g
poly(age, 5)
poly(x, degree = 2)
poly(x, deg = 2)
poly(x, 1)
poly(x)
poly(k, 3)
poly(x, 3, raw = TRUE)
poly(x, 2, raw = T):g
poly(log(w), 2)
poly(x, 2):poly(z, 2)
poly(x, z, degree = 2)
poly(x, z, w, degree = 2)
poly(x, z, degree = 2, raw = TRUE)
polym(x, z, degree = 3)
poly(cbind(x, z), degree = 2)
bs(x)
bs(x, 5)
bs(x, df = 6)
bs(age, df = 7)
bs(x, df = 4, degree = 2)
bs(x, degree = 1, knots = 5)
bs(x, knots = c(2, 5))
bs(x, knots = c(5, 2))
bs(x, knots = c(5, 5))
bs(zeros, df = 6)
bs(capped, df = 6)
bs(age, knots = seq(30, 70, by = 10))
bs(age, knots = quantile(age, c(0.25, 0.5, 0.75)))
bs(x, knots = 5, Boundary.knots = c(0, 11))
bs(x, df = 5, Boundary.knots = c(2, 9))
0 + bs(x, df = 5, intercept = TRUE)
bs(x, df = 5, intercept = TRUE)
splines::bs(x, df = 4) * h
ns(x, 1)
ns(x, 2)
ns(x, 3)
ns(x, df = 5)
ns(age, 4)
ns(zeros, 3)
ns(zeros, 5)
ns(capped, 3)
ns(day, 4)
ns(log(w), 3)
ns(x, knots = 5)
ns(x, knots = c(7, 3))
ns(age, knots = quantile(age, 1:3 / 4))
ns(age, knots = median(age), Boundary.knots = range(age))
ns(age, knots = seq(30, 70, length.out = 3))
ns(x, 3, Boundary.knots = c(2, 9))
ns(x, knots = c(4, 6), Boundary.knots = quantile(x, c(0.05, 0.95)))
0 + ns(x, 4, intercept = TRUE)
ns(x, 3) * g
ns(x, 2):z
ns(x, 2) * ns(z, 2)
factor(k)
as.factor(k)
factor(k) * x
0 + factor(k)
factor(b)
factor(x > 5)
factor(round(z))
factor(age %/% 20)
factor(f)
factor(code)
factor(k, levels = c(7, 4, 3, 2))
factor(k, c(3, 2, 4, 7))
factor(k, levels = 1:7)
factor(k, levels = c("7", "2", "3", "4"))
factor(code, levels = c(10, 20, 100))
factor(g, levels = c("c", "a", "b"))
factor(g, labels = c("one", "two", "three"))
factor(k, levels = c(2, 3, 4, 7), labels = c("few", "few", "some", "many"))
factor(f, levels = rev(levels(f)))
droplevels(agree)
agree
as.character(k)
as.character(f)
factor(as.character(age %/% 7))
relevel(f, ref = "high")
relevel(f, "low") * x
relevel(f, ref = 2)
relevel(factor(g), ref = "b")
relevel(factor(k), ref = 2)
relevel(factor(k), ref = "4")
relevel(as.factor(k), 3)
relevel(agree, ref = 3)
relevel(factor(b), ref = "TRUE")
ordered(k)
as.ordered(g)
factor(k, ordered = TRUE)
ordered(g, levels = c("c", "a", "b"))
I(ordered(g, levels = c("c", "a", "b")) > "c")
C(f)
C(f, contr.sum)
C(f, sum)
C(f, "contr.sum")
C(f, contr.sum(3))
C(f, contr.helmert)
C(f, helmert)
C(f, contr.poly)
C(o, poly, 1)
C(f, contr.SAS)
C(f, contr.treatment(3))
C(factor(k), contr.treatment(4))
C(factor(k), contr.treatment(4, base = 2))
C(f, contr.treatment, base = 3)
C(f, base = 2)
C(o, treatment)
C(f, cbind(c(-2, 1, 1), c(0, -1, 1)))
C(factor(k), contr.poly(4, scores = c(2, 3, 4, 7)))
C(f, contr.sum) * C(factor(h), contr.sum)
C(f, contr.sum) * x
0 + C(f, contr.sum)
C(f, contr.sum):x
interaction(g, h)
0 + interaction(g, h)
interaction(f, b, drop = TRUE)
interaction(g, k, sep = "_"):x
interaction(g, h, lex.order = TRUE)
paste(g, h)
factor(paste0(h, k))
cut(x, 3)
cut(age, 4)
cut(k, 5)
cut(x, breaks = c(0, 2, 5, 10))
cut(x, c(10, 0, 5))
cut(age, c(-Inf, 30, 50, Inf))
cut(age, c(18, 30, 50, 81), right = FALSE)
cut(age, c(18, 30, 50, 80), include.lowest = TRUE)
cut(age, c(18, 30, 50, 80), right = FALSE, include.lowest = TRUE)
cut(age, seq(10, 90, 20))
cut(age, seq(0, 100, by = 10))
cut(x, seq(0, 10, 0.7 + 1.8))
cut(age, c(0, 30, 50, 99), labels = c("young", "middle", "old"))
cut(age, c(0, 30, 50, 99), c("young", "middle", "old")) * z
cut(age, 3, labels = FALSE)
cut(age, 3, ordered_result = TRUE)
cut(age, quantile(age), include.lowest = TRUE)
cut(w, quantile(w, probs = seq(0, 1, 0.2)), include.lowest = TRUE)
relevel(cut(age, c(0, 30, 50, 99)), ref = 2)
as.numeric(f)
as.numeric(o)
as.integer(o) * x
as.numeric(rating)
as.numeric(agree)
as.numeric(dose)
as.numeric(as.character(dose))
as.numeric(as.character(k))
log(as.numeric(as.character(dose)))
as.numeric(code)
as.numeric(factor(k))
as.numeric(factor(agree))
as.numeric(factor(k, levels = 1:7))
as.numeric(cut(age, seq(0, 100, 10)))
as.numeric(b):x
as.numeric(x > 5)
as.numeric(g == "a")
as.integer(x)
as.logical(k - 2):x
poly(as.numeric(rating), 2)
I(x - mean(x))
I(x / sd(x))
I(x > median(x))
rank(x)
cumsum(x)
ifelse(is.na(x), 0, x)
ifelse(x > 2, x, NA)
log(zeros + z)
cut(age, c(20, 40, 60))
factor(k, levels = c(2, 3))
ifelse(x > 5, f, "none")
I(k == c(2, 3))
x - offset(z)
x + y
reorder(g, x)
""".strip().splitlines()

RESPONSES = ["log(y)", "sqrt(y + 1)", "I(y - z)", "y / w", "1 / y", "y^2", "100 * y", "scale(y)"]
RESPONSES += ["I(y > 8)", "y > 8", "b", "as.numeric(rating)", "y - z"]

FORMULAS = [f"y ~ {terms}" for terms in TERMS] + [f"{left} ~ x + g" for left in RESPONSES]

DELIBERATE = {
    "y ~ o": "an ordered column has treatment contrasts",
    "y + z ~ x": "a sum on the left is several responses",
}
"""Differences that docs/formulas.md lists."""


def random_terms(rng, depth=3):
    """Return a random expression in the operators between terms."""
    if depth == 0 or rng.random() < 0.15:
        return str(rng.choice(["x", "z", "g", "h", "f", "b", "poly(w, 2)", "g", "h"]))
    left, right = (random_terms(rng, depth - 1) for _ in range(2))
    shapes = ["{} + {}", "{} + {}", "{}:{}", "{} * {}", "{} / {}", "{} %in% {}", "{} - {}"]
    shapes += ["({} + {})", "({} + {})^2", "({} + {} - 1)", "(0 + {}):{}", "({}):({})"]
    return str(rng.choice(shapes)).format(left, right)

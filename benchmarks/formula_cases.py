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
x + x:z + I(z^2):g
g*poly(x,2) - g
(x + g + h)^2 - g:h - 1
f/x + h
f + f:(x + z)
-1 + f:x + f
0 + f:poly(x, 2)
0 + I(x > 5) + g
0 + x:b + g
0 + ordered(k) + g
ordered(k):x
ordered(k)*g
x*I(age>=65)
I(age-65)*I(age>=65)
I(pmax(age-65,0)^3)
I((age>=30)&(age<50))
I(1*(g=="b"))
I(as.numeric(f)-1)
I(as.numeric(o)^2)
I(as.integer(rating) > 5)
I(f=="low"):x
I(f!="placebo")
I(f %in% c("low","high"))*z
I(o <= "mid")
I(g > "a")
I(g == h)
I(k == as.numeric(o) + 1)
I(as.character(k) == "7")
I(rating == 3)
I(rating %in% 1:5)
I(dose == "50")
factor(k > 3)
factor(k > 3, labels=c("lo","hi"))
factor(b, levels=c(TRUE,FALSE))
factor(b, labels=c("no","yes"))
factor(k, labels=1:4)
factor(k, levels=7:2)
factor(x %% 0.5)
factor(round(x * 0.1, 1))
factor(floor(age/10)*10)
factor(pmin(k, 4))
factor(g, levels=c("b","a","c"), ordered=TRUE)
factor(g):factor(h)
factor(interaction(g,h))
relevel(interaction(g,h), "b.v")
relevel(factor(age > 50), "TRUE")
relevel(as.factor(code), ref="20")
relevel(factor(ifelse(x>5,"hi","lo")), "lo")
C(factor(g), contr.treatment(3, base=3))
C(factor(g), contr.treatment(c("a","b","c"), base=2))
C(ordered(k), contr.treatment)
C(factor(k), contr.helmert, 2)
C(factor(k), contr.poly, how.many=2) * x
C(factor(k), contr=contr.sum)
C(f, SAS)
C(factor(b), contr.sum)
cut(z, c(-Inf,-1,0,1,Inf))
cut(z, breaks=5)
cut(z, 4, right=FALSE)
cut(x, 0:10)
cut(x, seq(0,10,by=0.1*25))
cut(x, seq(0.5,10.1,by=0.8), right=F)
cut(z, seq(-4.2, 4.2, 0.7))
cut(w, quantile(w, 0:3/3), include.lowest=T, labels=c("T1","T2","T3"))
cut(age, c(17, median(age), max(age)))
cut(log(w), 3)
cut(age, breaks=c(0,40,100), labels=0:1)
as.numeric(cut(x, 4))
as.numeric(as.character(cut(age, c(0,40,100), labels=c(20,60))))
log(x, b=3)
log(1+abs(z))*sign(z)
I(log(1+abs(z))*sign(z))
log(w + 0.5, 10)
exp(scale(x))
I(x/10):I(z/10)
I((x^0.3-1)/0.3)
I(x^2 %% 3)
I(x*-1)
I(x--z)
I(+x)
I(10^-1*x)
I(2**x)
I(1e-3*age)
I(age/365.25)
I(z %/% 0.25)
I(z %% -0.3)
I(x %% 0.1)
I(-z %/% 1)
round(z*3.3, 2)
round(x/2)
round(w, -1)
round(x*1.5, 1)
signif(z, 1)
signif(age*13, 2)
ceiling(age/5)
sqrt(zeros) + I(zeros > 0)
I(zeros == 0) + log(pmax(zeros, 1))
ifelse(b, "yes", "no"):x
ifelse(g %in% c("a","b"), 1, 0)
ifelse(x > 5, 1L, 0L)
ifelse(x > 5, "a", 2)
ifelse(x > 5, b, 2)
ifelse(x > 5, b, z > 0)
ifelse(x > 5, as.character(f), "none")
pmax(b, x > 5)
pmax(b, x > 5):z
abs(b):z
I(b*1):z
I(b & TRUE):z
I(TRUE * x)
scale(x, center=TRUE, scale=sd(x)*2)
scale(x, center=min(x), scale=max(x)-min(x))
scale(x, 5, FALSE)
scale(cbind(x, z))
scale(x)[,1]
scale(age):g
scale(as.numeric(rating))
as.numeric(scale(x))
c(scale(x))
poly(x, 2)[, 2]
poly(scale(x), 3, raw=TRUE)
poly(day, 2)
poly(as.numeric(day), 3)
poly(age, 10)
poly(x, 2, simple=TRUE)
stats::poly(x, 2) + g
bs(z, df=10)
bs(z, 3, degree=1)
bs(age, df=5, degree=2, intercept=TRUE) - 1
bs(k, df=4)
bs(zeros, df=4)
bs(zeros, df=9)
bs(capped, df=8, degree=1)
bs(x, df=7, knots=5)
bs(x, knots=NULL, df=4)
bs(x, knots=c(3,6), Boundary.knots=c(10.5,0))
ns(z, df=8)
ns(k, 2)
ns(age, df=2, intercept=TRUE) - 1
ns(x)
ns(capped, 6)
ns(x, knots=2:8)
ns(x, Boundary=c(1,9), df=3)
ns(x, 2):g + g
ns(scale(x), 3)
cbind(x, x^2):g
paste(g, h, sep="-") + x
paste0("k", k)
interaction(g, x > 5)
interaction(k, b, h)
interaction(o, h)
as.numeric(interaction(g,h))
x + offset(w) + offset(w)
offset(log(w)) + 0 + g
x + offset(rep(1, 240))
x + offset(I(z/2))
x + offset(b)
(x)
((x + z))*(g)
x + (g == "a"):z
(!b) + x
(x > 2 & x < 8)
x + z - x:z
x * z * w - x:z:w - 1
g %in% h + h
(g + f)/x - 1
g:x %in% h
x*g %in% h
g/h*x
-x + z + g
+x
x + + z
1 + 0 + x
x + 1:z
(g + h)^2^2
x^z
`x` + `g`:`my var`
I(`my var`^2)
.:x
. - x + log(x)
0 + .
(.)^3 - .
z + .
""".strip().splitlines()

RESPONSES = ["log(y)", "sqrt(y + 1)", "I(y - z)", "y / w", "1 / y", "y^2", "100 * y", "scale(y)"]
RESPONSES += ["I(y > 8)", "y > 8", "b", "as.numeric(rating)", "y - z"]

FORMULAS = [f"y ~ {terms}" for terms in TERMS] + [f"{left} ~ x + g" for left in RESPONSES]

DELIBERATE = {
    "y ~ o": "an ordered column has treatment contrasts",
    "y ~ C(agree, contr.sum)": "a factor with an unused level keeps its contrasts",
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

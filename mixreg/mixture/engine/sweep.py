"""One pass over the rows: the log-likelihood, and every sum that the updates need.

The pass works on one block of rows at a time, so no array of n × K exists. Its sums add over any
partition of the rows, so it serves threads and clusters alike.
"""

from mixreg.core.arrays import Floats
from mixreg.core.compiled import inlined, kernel
from mixreg.core.simd import WIDE, Pack, exp, fill, larger, load, log, store, total
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import BLOCK, LLF, NONZERO, SIZE, Layout
from mixreg.mixture.engine.linear import clear, dot, multiply
from mixreg.mixture.engine.state import Space

# What a pass is asked for: any sum of these.
COMPONENTS = 1  # without it, the pass sees the gate alone, as if every posterior were 0
GRADIENT = 2
CURVATURE = 4
GIVEN = 8  # take the groups' log-densities from `space.groups`, as they stand
REPORT = 16  # write each row's posteriors (or weights), then its log-density, to `space.report`


@inlined
def sweep(
    family: Driver, gate: Gate, layout: Layout, table: Floats, space: Space, wanted: int
) -> bool:
    """Evaluate ``space.trial`` on the table, into ``space.sums`` and ``space.curvature``.

    Says whether the pass is complete. If not, the next call goes on with it.
    """
    theta, constants, work, sums = space.trial, space.constants, space.work, space.sums
    cursor, has_components = space.cursor[0], wanted & COMPONENTS != 0
    grouped = has_components and (layout.pools or wanted & GIVEN != 0)
    # The rows of a group share a component, so a first round adds up their log-densities.
    blocks = (table.shape[1] + BLOCK - 1) // BLOCK
    first_round = blocks if grouped and not wanted & GIVEN else 0
    if cursor.swept == 0:
        clear(sums)
        if wanted & CURVATURE:
            clear(space.curvature)
        if first_round:
            clear(space.groups)
        drivers.prepare_densities(family, layout, theta, constants)
    for block in range(cursor.swept, first_round + blocks):
        if block == cursor.swept + cursor.stint and cursor.stint > 0:
            cursor.swept = block
            return False
        start = block % blocks * BLOCK
        count = min(BLOCK, table.shape[1] - start)
        rows = _load_block(layout, table, start, count, work, space.nonzero)
        if has_components:
            drivers.log_densities(family, layout, theta, constants, work, rows)
            _add_known(layout, work, rows)
        if grouped:
            _pool_groups(layout, work, count, space.groups, table, block < first_round)
        if block < first_round:
            continue
        drivers.gate_scores(gate, layout, theta, work, rows)
        sums[0, LLF] += _weigh_components(layout, work, rows, has_components)
        if wanted & REPORT:
            _report(layout, work, start, count, space.report, has_components)
        if wanted & GRADIENT:
            curved = wanted & CURVATURE != 0
            drivers.add_gate_sums(gate, layout, work, rows, sums, space.curvature, curved)
            if has_components:
                drivers.add_sums(family, layout, theta, constants, work, rows, sums)
        else:
            for k in range(layout.K):
                spare, posterior = layout.spare_line, layout.posterior_line + k
                sums[k, SIZE] += multiply(work, rows, spare, posterior, layout.weight_line)
    cursor.swept = 0
    return True


@kernel
def _load_block(
    layout: Layout, table: Floats, start: int, count: int, work: Floats, known: Floats
) -> int:
    whole = count // WIDE * WIDE
    rows = (count + WIDE - 1) // WIDE * WIDE
    for line in range(table.shape[0]):
        # A line of the design that was 0 here on the last pass, and in the last block, stays 0.
        if start > 0 and line < layout.q and known[start // BLOCK, line] + work[line, NONZERO] == 0:
            continue
        for i in range(0, whole, WIDE):
            store(work, line, i, load(table, line, start + i))
        for i in range(whole, rows):
            # Padding repeats the last row, so that it is valid, with a weight of 0.
            is_padding = i >= count and line >= layout.weight_line
            work[line, i] = 0.0 if is_padding else table[line, start + min(i, count - 1)]
        may_be_blank = line < layout.q and work[line, 0] == 0.0
        squares = dot(work, line, 0, work, line, 0, rows) if may_be_blank else 1.0
        known[start // BLOCK, line] = work[line, NONZERO] = squares
    return rows


@inlined
def _add_known(layout: Layout, work: Floats, rows: int) -> None:
    shift = layout.known_line + layout.total - layout.K
    for k in range(layout.total if layout.known_line >= 0 else 0):
        line = layout.posterior_line + k
        for i in range(0, rows, WIDE):
            if k < layout.K:
                store(work, line, i, load(work, line, i) + load(work, shift, i))
            else:
                store(work, line, i, load(work, layout.known_line + k - layout.K, i))


@kernel
def _pool_groups(
    layout: Layout, work: Floats, count: int, groups: Floats, table: Floats, adding: bool
) -> None:
    for i in range(count):
        group = int(work[layout.group_line, i] - table[layout.group_line, 0])
        for k in range(layout.total):
            if adding:
                groups[group, k] += work[layout.posterior_line + k, i]
            else:
                work[layout.posterior_line + k, i] = groups[group, k]


@kernel
def _weigh_components(layout: Layout, work: Floats, rows: int, has_components: bool) -> float:
    # Scores become mixing weights, and log-densities become posteriors, in place.
    prior, posterior, K = layout.prior_line, layout.posterior_line, layout.total
    llf = fill(0.0)
    for i in range(0, rows, WIDE):
        for k in range(K):
            joint = load(work, posterior + k, i) + load(work, prior + k, i)
            store(work, posterior + k, i, joint if has_components else fill(0.0))
        peak, mass = _softmax(work, prior, K, i)
        density, mass = 0.0 - peak, 1.0 / mass
        if has_components:
            joint_peak, joint_mass = _softmax(work, posterior, K, i)
            density, mass = density + joint_peak, mass * joint_mass
        density += log(mass)
        store(work, layout.spare_line, i, density)
        llf += density * load(work, layout.unit_line, i)
    return total(llf)


@inlined
def _softmax(work: Floats, line: int, count: int, i: int) -> tuple[Pack, Pack]:
    peak = load(work, line, i)
    for k in range(1, count):
        peak = larger(peak, load(work, line + k, i))
    mass = fill(0.0)
    for k in range(count):
        term = exp(load(work, line + k, i) - peak)
        store(work, line + k, i, term)
        mass += term
    share = 1.0 / mass
    for k in range(count):
        store(work, line + k, i, load(work, line + k, i) * share)
    return peak, mass


@kernel
def _report(
    layout: Layout, work: Floats, start: int, count: int, report: Floats, has_components: bool
) -> None:
    first = layout.posterior_line if has_components else layout.prior_line
    for k in range(layout.total + 1):
        line = first + k if k < layout.total else layout.spare_line
        for i in range(0, count, WIDE):
            store(report, k, start + i, load(work, line, i))

"""What the engine and the search ask of a gate in Python. Its kernels are listed in `drivers`."""

from typing import Protocol

from mixreg.core.arrays import Floats


class Gate(Protocol):
    """A model of the mixing weights, as a named tuple of its settings."""

    @property
    def columns(self) -> int:
        """Coefficients of one component's log-weight."""

    @property
    def lines(self) -> int:
        """Lines of the table that the gate reads."""

    def curvature_shape(self, K: int) -> tuple[int, int]:
        """Shape of the array that `add_gate_sums` fills."""

    def system_side(self, K: int) -> int:
        """Side of the scratch matrix that `gate_step` needs."""

    def level(self, lines: Floats) -> Floats:
        """Return the coefficients that add 1 to a log-weight on every row, as nearly as may be."""

    def n_params(self, K: int) -> float:
        """Free parameters."""

"""Python's and NumPy's functions, written in the Python that the compiler takes.

They are only ever compiled. A failed `assert` leaves the call to Python, which knows what to raise.
"""

from dwindle.compiler.library import arrays, containers, draws, maths
from dwindle.compiler.library.registry import OWN_HELPERS, REPLACEMENTS, replaces

__all__ = ["OWN_HELPERS", "REPLACEMENTS", "arrays", "containers", "draws", "maths", "replaces"]

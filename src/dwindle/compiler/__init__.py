"""Compiling a user's plain Python to machine code that gives Python's own results.

numba would wrap integers, freeze globals, merge ints with floats and round otherwise. This takes
only what it can do as Python does, and hands any call back to Python where that is in doubt.
"""

from dwindle.compiler.code import Unsupported
from dwindle.compiler.program import Program, explain

__all__ = ["Program", "Unsupported", "explain"]

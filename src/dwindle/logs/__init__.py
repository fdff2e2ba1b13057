"""Learning a policy from logged decisions."""

from dwindle.logs.fitting import fit

__all__ = ["fit"]

"""The default schedules, one set for all problems. docs/choosing-a-learner.md measures them."""

from dwindle.schedules import harmonic_decay, per_state

LEARNING_RATE = harmonic_decay(1, 30)
EPSILON = per_state(harmonic_decay(1, 300))
TEMPERATURE = per_state(harmonic_decay(1, 300))
CONFIDENCE_SCALE = 1.0
OPTIMISM = harmonic_decay(0.25, 1.5)

"""Size limits of spaces and models. docs/limits.md lists them for users."""

MAX_STATES = 10_000_000
MAX_ACTIONS = 65_535  # the compiled loop holds an action in 16 bits
MAX_PAIRS = 100_000_000
MAX_OUTCOMES = 100_000_000
MAX_OUTCOMES_OF_A_PAIR = 1_000_000
MAX_PLAN = 200_000_000  # times × states, under a horizon
MAX_DIMENSIONS = 1000
MAX_BINS = 1_000_000

# With features. A trace keeps a bit for each tiling.
MAX_TILINGS, MAX_READINGS, MAX_TILED_ACTIONS = 64, 256, 256

# Past this many pairs, a space without a model gets rows only for the states that appear.
MAX_ALLOCATED_PAIRS = 20_000_000
MAX_GROWN_STATES = 2_000_000
MAX_LABEL_DEPTH = 32
MAX_LABEL_BYTES = 16_000
MAX_TOTAL_LABEL_BYTES = 250_000_000

"""How a role and a budget fill in a schedule's clock and horizon."""

import pytest

import dwindle as dw

parse = dw.parse_schedule


@pytest.mark.parametrize(
    ("text", "role", "unit", "expected"),
    [
        ("polynomial_decay", "learning_rate", "steps", "per_pair(polynomial_decay)"),
        ("polynomial_decay", "epsilon", "steps", "per_episode(polynomial_decay)"),
        ("per_state(harmonic_decay)", "epsilon", "steps", "per_state(harmonic_decay)"),
        ("linear_decay(1, 0, 9)", "learning_rate", "steps", "per_pair(linear_decay(1, 0, 9))"),
        ("linear_decay", "learning_rate", "steps", "per_step(linear_decay(1, 0, 50))"),
        ("linear_decay", "epsilon", "episodes", "per_episode(linear_decay(1, 0, 50))"),
        ("per_step(cosine_decay)", "epsilon", "steps", "per_step(cosine_decay(1, 0, 50))"),
        (
            "stretched_exponential_decay(9)",
            "learning_rate",
            "steps",
            "per_episode(stretched_exponential_decay(9))",
        ),
        (
            "stretched_exponential_decay",
            "epsilon",
            "steps",
            "per_step(stretched_exponential_decay(50))",
        ),
        (
            "join(1, linear_decay, boundaries=20)",
            "epsilon",
            "steps",
            "per_step(join(1, linear_decay(1, 0, 30), boundaries=20))",
        ),
        (
            "join(1, stretched_exponential_decay(9), boundaries=20)",
            "learning_rate",
            "steps",
            "per_episode(join(1, stretched_exponential_decay(9), boundaries=20))",
        ),
        ("0.1", "epsilon", "steps", "0.1"),
    ],
)
def test_the_clock_and_horizon_are_filled_once(text, role, unit, expected):
    filled = parse(text).for_role(role, 50, unit)
    assert filled == parse(expected)
    assert filled.for_role(role, 7, "episodes") == filled.for_role(role) == filled


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("per_pair(harmonic_decay)", ("epsilon",), "use per_state"),
        ("linear_decay", ("epsilon",), "horizon=1000"),
        ("linear_decay", ("epsilon", 0, "steps"), "horizon=1000"),
        ("per_episode(linear_decay)", ("epsilon", 50, "steps"), "add horizon"),
        ("per_pair(linear_decay)", ("learning_rate", 50, "steps"), "add horizon"),
        ("join(1, linear_decay, boundaries=50)", ("epsilon", 50, "steps"), "move the boundary"),
        ("10", ("epsilon",), "from 0 to 1, not 10"),
        ("0.1", ("epsilom",), "did you mean epsilon"),
        ("0.1", ("epsilon", 50, "step"), "did you mean steps"),
    ],
)
def test_what_cannot_be_filled_says_what_to_add(text, arguments, message):
    with pytest.raises(dw.DwindleError, match=message):
        parse(text).for_role(*arguments)


@pytest.mark.parametrize(
    "curve", [dw.linear_decay, dw.cosine_decay, dw.stretched_exponential_decay]
)
@pytest.mark.parametrize("k", [1, 1.0, [1, 2]])
def test_a_value_needs_the_horizon(curve, k):
    with pytest.raises(dw.DwindleError, match="no horizon"):
        curve()(k)


def test_the_outer_clock_wins_and_the_original_is_unchanged():
    inner = dw.per_step(dw.harmonic_decay())
    assert (dw.per_state(inner).clock, inner.clock) == ("per_state", "per_step")

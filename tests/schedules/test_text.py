"""Reading the text form."""

import pytest

import dwindle as dw

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 1e-3\n", dw.constant(0.001)),
        ("stretched_exponential_decay", dw.stretched_exponential_decay()),
        ("stretched_exponential_decay(1e4, a=.3)", dw.stretched_exponential_decay(10_000, 0.3)),
        ("dw.per_state(dw.harmonic_decay(1, 1_000))", dw.per_state(dw.harmonic_decay(1, 1000))),
        ("linear_decay(horizon=None)", dw.linear_decay()),
        ("join(1, 0, boundaries=(5,))", dw.join(1, 0, boundaries=5)),
    ],
)
def test_reads(text, expected):
    assert dw.parse_schedule(text) == expected


def test_the_text_spells_out_defaults_and_the_clock():
    assert repr(dw.per_pair(dw.polynomial_decay(exponent=0.6))) == (
        "per_pair(polynomial_decay(1, 0.6))"
    )
    assert repr(dw.stretched_exponential_decay(1000)) == (
        "stretched_exponential_decay(horizon=1000, a=0.5, b=0.1, c=0.1, minimum=0)"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("polynomal_decay(1, 0.6)", "did you mean polynomial_decay"),
        ("linear", "did you mean linear_decay"),
        ("polynomial_decay(power=2)", r"takes \(initial, exponent\).*power"),
        ("polynomial_decay(1, 2, 3)", "too many"),
        ("polynomial_decay(initial=1, initial=2)", "cannot read"),
        ("polynomial_decay(**1)", "cannot read"),
        ("polynomial_decay(1, 0.6", "cannot read"),
        ("polynomial_decay(1, -0.6)", "not -0.6"),
        ("polynomial_decay(harmonic_decay)", "must be a number"),
        ("per_step", "missing"),
        ("1/n", r"such as polynomial_decay\(1, 0.6\)"),
        ("", "cannot read"),
        ("0,1", "a schedule is"),
        ("nan", "unknown schedule"),
        ("1e999", "not inf"),
        ("1if 1else 2", "cannot read"),
        ("'0.1'", "cannot read"),
        ("lambda k: 1", "cannot read"),
        ("a\0", "cannot read"),
        ("\udc80", "cannot read"),
        ("0x" + "f" * 9000, "cannot read"),
        ("9" * 9000, "cannot read"),
        ("-" * 90_000 + "1", "cannot read"),
        ("1" + "+1" * 40_000, "cannot read"),
        ("(" * 9000, "cannot read"),
        ("per_step(" * 100 + "1" + ")" * 100, "20 deep"),
        ("1" * 10**6, "at most 100,000 characters"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_refuses_in_one_short_line(text, message):
    with pytest.raises(dw.DwindleError, match=message) as caught:
        dw.parse_schedule(text)
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < 400


def test_text_is_never_run(tmp_path):
    target = tmp_path / "made"
    for code in (f"open({str(target)!r}, 'w')", f"__import__('os').mkdir({str(target)!r})"):
        for text in (code, f"constant({code})"):
            with pytest.raises(dw.DwindleError):
                dw.parse_schedule(text)
    assert not target.exists()

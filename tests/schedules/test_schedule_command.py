"""`dwindle schedule`, and the picture it draws."""

import pytest
from matplotlib.figure import Figure
from PIL import Image

import dwindle as dw
from dwindle.plots.schedules import plot_schedules


def test_draws_and_audits_in_both_roles(cli):
    result = cli("schedule", "stretched_exponential_decay", "linear_decay(1, 0.1, 500)")
    assert result.status == 0
    picture, _, audits = result.out.partition("\n\n")
    assert picture.count("•") > 20 and picture.count("+") > 20
    assert "\x1b" not in picture
    assert "• stretched_exponential_decay(horizon=500," in audits
    assert audits.count("GLIE") == audits.count("Robbins–Monro") == 2


def test_json(cli):
    found = cli("schedule", "linear_decay", "--steps", 4, "--role", "epsilon", "--json").json
    (schedule,) = found["schedules"]
    assert (found["k"], schedule["values"]) == ([1, 2, 3, 4], [1, 0.75, 0.5, 0.25])
    assert list(schedule["audits"]) == ["epsilon"]
    assert schedule["audits"]["epsilon"]["converges"] is False
    assert schedule["audits"]["epsilon"]["facts"]["random_moves"] == 2.5


def test_a_per_pair_schedule_is_only_a_learning_rate(cli):
    (schedule,) = cli("schedule", "per_pair(harmonic_decay)", "--json").json["schedules"]
    assert list(schedule["audits"]) == ["learning_rate"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["0"],
        ["5e-324"],
        ["cosine_decay", "--episodes", 1],
        ["harmonic_decay(1e18)", "--steps", 1e18, "--role", "learning-rate"],
        ["0.5"] * 12,
    ],
)
def test_draws_extremes(cli, arguments):
    result = cli("schedule", *arguments)
    assert (result.status, result.err) == (0, "")
    assert "conditions" in result.out


def test_saves_a_picture(cli, tmp_path):
    assert cli("schedule", "cosine_decay", "--plot", tmp_path / "curves.png").status == 0
    with Image.open(tmp_path / "curves.png") as image:
        assert image.format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["linaer_decay"], "did you mean linear_decay"),
        (["0.1", "--steps", 5, "--episodes", 5], "not both"),
        (["0.1", "--steps", 0], "--steps"),
        (["0.1", "--role", "gamma"], "unknown role"),
        (["0.1", "--plot", "curves.txt"], "png"),
        (["0.1", "--plot", "missing/curves.png"], "does not exist"),
    ],
)
def test_mistakes_get_one_line(cli, arguments, message):
    result = cli("schedule", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_the_plot_holds_the_values_and_names():
    ax = Figure().subplots()
    assert plot_schedules({"_fade": "per_step(linear_decay)", "flat": 0.1}, 4, ax=ax) is ax
    assert [line.get_ydata().tolist() for line in ax.lines] == [[1, 0.75, 0.5, 0.25], [0.1] * 4]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_fade", "flat"]
    assert ax.get_xlabel() == "k (steps)"


def test_the_plot_runs_to_the_horizon_with_few_points():
    (line,) = plot_schedules(dw.cosine_decay(horizon=10**9), ax=Figure().subplots()).lines
    assert line.get_xdata()[[0, -1]].tolist() == [1, 10**9]
    assert len(line.get_xdata()) <= 1001

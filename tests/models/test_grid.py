import gymnasium
import pytest

import dwindle as dw
from dwindle import MDP, DwindleError

MAZE = """
    S.#G
    .##.
    ....
"""


def test_walls_are_no_states_and_must_be_walked_around():
    model = MDP.from_grid(MAZE)
    assert (model.n_states, (0, 2) in model.states) == (9, False)
    assert model.grid.cells.tolist() == [[0, 1, -1, 2], [3, -1, -1, 4], [5, 6, 7, 8]]
    best = dw.solve(model, gamma=1)
    assert (best.value, best.predict((0, 0)), best.predict((1, 3))) == (-7, "down", "up")


def test_a_slip_goes_sideways():
    assert dw.solve(MDP.from_grid("SG", slip=0.2), gamma=1).value == pytest.approx(-1 / 0.8)


def test_a_frozen_lake_drawn_as_text_is_gymnasiums():
    lake = ["".join(row) for row in gymnasium.make("FrozenLake-v1").unwrapped.desc.astype(str)]
    model = MDP.from_grid(lake, slip=2 / 3, step_reward=0, rewards={"G": 1, "H": 0})
    assert dw.solve(model, gamma=1).value == pytest.approx(14 / 17)


def test_own_characters_pay_and_end():
    model = MDP.from_grid("HS~$", rewards={"~": -5, "$": 20}, terminal="$H")
    assert dw.solve(model, gamma=1).value == 15
    assert dw.evaluate(lambda state: "left", model, gamma=1).value == -100


def test_starts():
    assert MDP.from_grid("S.SG").start.tolist() == [0.5, 0, 0.5, 0]
    assert MDP.from_grid("..G").start.tolist() == [0.5, 0.5, 0]
    assert MDP.from_grid("S.G", start=(0, 1)).start.tolist() == [0, 1, 0]


def test_spaces_are_floor_and_windows_line_ends_are_read():
    assert MDP.from_grid("#####\r\n#S G#\r\n#####\r\n").states == [(1, 1), (1, 2), (1, 3)]


def test_rendering_marks_the_agent():
    env = MDP.from_grid(MAZE).as_env("ansi")
    env.reset(seed=0)
    assert env.step("down")[0] == (1, 0)
    assert env.render() == "S.#G\n@##.\n....\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        (None, {}, "a grid is text"),
        ("S..\n.G", {}, "row 1 .* 2 characters"),
        ("S.\nxG", {}, "'x' in row 1, column 0"),
        ("S\0", {}, "row 0, column 1"),
        ("S . .\n# . G", {}, "space after every cell"),
        ("#G", {}, "no place to move from"),
        ("SG", {"slip": 1.5}, "slip"),
        ("SG", {"rewards": {"goal": 1}}, "one character"),
        ("SG", {"rewards": {"G": float("nan")}}, "reward of G"),
        ("SG", {"rewards": 5}, "rewards"),
        ("SG", {"terminal": None}, "terminal"),
        ("S#G", {"start": (0, 1)}, "not a state"),
        (["." * 4000] * 4000, {}, "past the limit"),
    ],
)
def test_faults_are_named(text, options, message):
    with pytest.raises(DwindleError, match=message):
        MDP.from_grid(text, **options)


@pytest.mark.parametrize(
    "rows",
    [[list("SF"), list("HG")], gymnasium.make("FrozenLake-v1", desc=["SF", "HG"]).unwrapped.desc],
)
def test_rows_may_be_lists_or_arrays_of_characters(rows):
    best = dw.solve(MDP.from_grid(rows), gamma=1)
    assert (best.value, best.predict((0, 0))) == (-2, "right")

"""Where a model's states lie on a map, for drawing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UP, RIGHT, DOWN, LEFT = (-1, 0), (0, 1), (1, 0), (0, -1)
CLOCKWISE = (UP, RIGHT, DOWN, LEFT)


@dataclass(frozen=True, eq=False)
class Grid:
    """`cells` holds each place's state, or -1 for a wall; `moves` each action's (row, column)."""

    cells: NDArray[np.int64]
    text: tuple[str, ...]
    moves: tuple[tuple[int, int], ...]

    @classmethod
    def without_walls(cls, text: list[str], moves: tuple[tuple[int, int], ...]) -> "Grid":
        """Number the places row by row."""
        return cls(np.arange(len(text) * len(text[0])).reshape(len(text), -1), tuple(text), moves)

    def draw(self, state: int) -> str:
        """Return the map with @ on the given state."""
        lines = list(self.text)
        for row, column in np.argwhere(self.cells == state):
            lines[row] = f"{lines[row][:column]}@{lines[row][column + 1 :]}"
        return "\n".join(lines) + "\n"

"""Learn tic-tac-toe by self-play, then play against it: python examples/tic_tac_toe.py"""

import numpy as np

import dwindle as dw

# A board is nine characters, row by row, and a move is a square from 1 to 9.
EMPTY = "." * 9
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def moves(board: str) -> list[int]:
    """List the free squares."""
    return [place + 1 for place, mark in enumerate(board) if mark == "."]


def step(board: str, move: int, rng: np.random.Generator | None = None) -> tuple[str, float, bool]:
    """Make a move. The reward is that of the player who moved: 1 for a win."""
    mark = "X" if board.count(".") % 2 else "O"
    board = board[: move - 1] + mark + board[move:]
    won = any(board[a] == board[b] == board[c] == mark for a, b, c in LINES)
    return board, float(won), won or "." not in board


game = dw.Simulator(step, start=EMPTY, actions=moves, alternating=True)


def learn(seed: int = 0) -> dw.Agent:
    """Play both sides. Nothing is left to chance, so each update may replace the old value."""
    learner = dw.QLearning(
        gamma=0.9, learning_rate=1, epsilon=dw.stretched_exponential_decay(a=0.8), initial_q=0
    )
    return dw.train(game, learner, episodes=150_000, seed=seed)


def show(board: str) -> None:
    """Print the board, with the number of each free square."""
    squares = [str(place + 1) if mark == "." else mark for place, mark in enumerate(board)]
    print("", *(" " + " ".join(squares[row : row + 3]) for row in (0, 3, 6)), "", sep="\n")


def ask(board: str) -> int:
    """Ask until the person names a free square."""
    show(board)
    free = [str(move) for move in moves(board)]
    while (answer := input(f"Your move ({' '.join(free)}): ").strip()) not in free:
        print("That is not a free square.")
    return int(answer)


def play_against(agent: dw.Agent, your_turn: bool) -> None:
    """Play one game in the terminal."""
    print(f"\nYou are {'X' if your_turn else 'O'}.")
    board, over = EMPTY, False
    while not over:
        board, won, over = step(board, ask(board) if your_turn else agent.predict(board))
        your_turn = not your_turn
    show(board)
    print("A draw." if not won else "I win." if your_turn else "You win.")


if __name__ == "__main__":
    print("Learning by self-play…")
    opponent, you_start = learn(), True
    try:
        while True:
            play_against(opponent, you_start)
            you_start = not you_start
    except (EOFError, KeyboardInterrupt):
        print("\nGoodbye.")

"""A shop orders stock each morning, before it knows the day's demand.

The problem is written twice: `model` lists every outcome, and `simulator` draws one.

    python examples/inventory.py
    dwindle solve examples/inventory.py:model --env-arg capacity=20 --gamma 0.95
    dwindle train examples/inventory.py:simulator --steps 200000 --gamma 0.95
"""

import numpy as np

import dwindle as dw

PRICE, UNIT_COST, DELIVERY_COST, HOLDING_COST = 5.0, 2.0, 6.0, 0.25
DEMAND = (0.1, 0.2, 0.4, 0.2, 0.1)  # the chance that 0, 1, 2, 3 or 4 units are asked for
GAMMA = 0.95


def day(stock: int, order: int, demand: int) -> tuple[int, float]:
    """Return the stock left in the evening, and the day's profit."""
    sold = min(stock + order, demand)
    left = stock + order - sold
    costs = UNIT_COST * order + DELIVERY_COST * (order > 0) + HOLDING_COST * left
    return left, PRICE * sold - costs


def model(capacity: int = 10) -> dw.MDP:
    """List every outcome, with its chance."""

    def outcomes(stock: int, order: int) -> list[tuple[float, int, float, bool]]:
        return [(chance, *day(stock, order, demand), False) for demand, chance in enumerate(DEMAND)]

    return dw.MDP.from_function(
        outcomes, start=0, actions=lambda stock: range(capacity - stock + 1), max_episode_steps=200
    )


def simulator(capacity: int = 10) -> dw.Simulator:
    """Draw one outcome, and leave any listing to dwindle."""
    thresholds = np.cumsum(DEMAND)[:-1]

    def step(stock: int, order: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        demand = int(thresholds.searchsorted(rng.random()))
        return *day(stock, order, demand), False

    return dw.Simulator(
        step, start=0, actions=lambda stock: range(capacity - stock + 1), max_episode_steps=200
    )


def reorder_rule(stock: int) -> int:
    """Fill up to 6 units when fewer than 3 are left."""
    return 6 - stock if stock < 3 else 0


def main() -> None:
    """Solve the model, learn from both forms, and score every policy exactly."""
    shop = model()
    learner = dw.QLearning(gamma=GAMMA, learning_rate=dw.harmonic_decay(1, 30), epsilon=0.3)
    policies = {
        "the reorder rule": reorder_rule,
        "learnt from the simulator": dw.train(simulator(), learner, steps=200_000, seed=0),
        "learnt from the model": dw.train(shop, learner, steps=2_000_000, seed=0),
        "solved": dw.solve(shop, gamma=GAMMA),
    }
    for name, policy in policies.items():
        score = dw.evaluate(policy, shop, gamma=GAMMA)
        print(f"{name:<26} value {score.value:6.2f}  regret {score.regret:5.2f}")


if __name__ == "__main__":
    main()

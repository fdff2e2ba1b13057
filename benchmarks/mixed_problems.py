"""Three noisy simulators with mixed states, each with a rule of thumb."""

# ruff: noqa: ANN001, ANN202

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dwindle as dw

Problem = tuple[dw.Simulator, Callable[[Any], Any]]


def heat_pump() -> Problem:
    """Heat a house under a time-of-use tariff."""
    kilowatts = {"off": 0.0, "low": 1.5, "high": 4.0}

    def step(state, setting, rng):
        indoor, outdoor, hour, home = state
        kw = kilowatts[setting]
        price = 0.55 if 16 <= hour < 20 else 0.10 if hour < 6 else 0.25
        indoor += 0.06 * (outdoor - indoor) + (0.55 + 0.015 * outdoor) * kw + rng.normal(0, 0.15)
        usual = 5 + 4 * math.sin((hour - 9) * math.pi / 12)
        outdoor += 0.15 * (usual - outdoor) + rng.normal(0, 0.7)
        discomfort = 0.25 * max(0.0, abs(indoor - 21) - 1) ** 2 if home else 0.0
        hour = (hour + 1) % 24
        if rng.random() < 0.7:
            home = not 8 <= hour < 17
        return (indoor, outdoor, hour, home), -price * kw - discomfort, False

    def rule(state):
        indoor = state[0]
        return "high" if indoor < 19.5 else "low" if indoor < 21 else "off"

    return dw.Simulator(
        step,
        start=lambda rng: (rng.uniform(18, 22), rng.normal(3, 2), 0, True),
        actions=list(kilowatts),
        max_episode_steps=336,
    ), rule


def grid_battery() -> Problem:
    """Trade a 2000 kWh battery on a price in dollars a kWh."""

    def step(state, kw, rng):
        stored, price, hour, market = state
        after = min(max(stored + (0.93 * kw if kw > 0 else kw / 0.93), 0.0), 2000.0)
        bought = (after - stored) / 0.93 if after > stored else (after - stored) * 0.93
        profit = -price * bought - 0.004 * abs(bought) - 6e-6 * bought**2
        if rng.random() < (0.02 if market == "calm" else 0.12):
            market = "tight" if market == "calm" else "calm"
        hour = (hour + 1) % 24
        usual = 0.08 + 0.035 * math.sin((hour - 12) * math.pi / 12) + 0.09 * (market == "tight")
        price += 0.35 * (usual - price) + rng.normal(0, 0.01 if market == "calm" else 0.03)
        return (after * rng.uniform(0.997, 1.0), price, hour, market), profit, False

    def rule(state):
        price = state[1]
        return 500 if price < 0.065 else -500 if price > 0.11 else 0

    return dw.Simulator(
        step,
        start=lambda rng: (rng.uniform(0, 1000), rng.normal(0.08, 0.01), 0, "calm"),
        actions=[-500, -250, 0, 250, 500],
        max_episode_steps=480,
    ), rule


class Mill(NamedTuple):
    """A milling machine and its work."""

    vibration: float  # mm/s
    temperature: float  # kelvin
    backlog: int
    material: str
    crew_on_site: bool


def milling_machine() -> Problem:
    """Choose a wearing machine's speed, and when to overhaul it."""

    def step(mill, action, rng):
        vibration, temperature, backlog, material, crew = mill
        speed = {"rest": 0, "slow": 1, "fast": 3, "overhaul": 0}[action]
        made = min(speed, backlog)
        hardness = 1.8 if material == "steel" else 1.0
        reward = 40.0 * made - 2.0 * backlog
        temperature += 0.25 * (295 - temperature) + 5 * made * hardness + rng.normal(0, 1.5)
        heat = 1 + max(0.0, temperature - 330) / 15
        vibration += rng.gamma(2.0, 0.025) * made * hardness * heat + rng.normal(0, 0.04)
        if action == "overhaul":
            vibration, reward = rng.uniform(0.8, 1.4), reward - (120 if crew else 400)
        elif made and rng.random() < 1 / (1 + math.exp(min(50, 1.3 * (9 - vibration)))):
            vibration, reward = rng.uniform(0.8, 1.4), reward - 1500
        if rng.random() < 0.1:
            material = "steel" if material == "aluminium" else "aluminium"
        crew = bool(rng.random() < (0.6 if crew else 0.12))
        backlog = min(backlog - made + int(rng.poisson(1.5)), 20)
        return Mill(abs(vibration), temperature, backlog, material, crew), reward, False

    def rule(mill):
        if mill.vibration > 5:
            return "overhaul"
        return "fast" if mill.backlog >= 4 else "slow"

    return dw.Simulator(
        step,
        start=lambda rng: Mill(rng.uniform(1, 3), rng.normal(300, 2), 3, "aluminium", False),
        actions=["rest", "slow", "fast", "overhaul"],
        max_episode_steps=400,
    ), rule


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "heat_pump": heat_pump,
    "grid_battery": grid_battery,
    "milling_machine": milling_machine,
}

"""Twenty simulators in varied styles, written by a model with no knowledge of the compiler."""

# Many users write no type hints.
# ruff: noqa: ANN001, ANN202

import itertools
import math
from collections import namedtuple
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

import dwindle as dw


def admission_queue() -> dw.Simulator:
    """Admit or turn away customers at a uniformised M/M/c queue."""
    lam, mu, servers, buffer = 5.0, 2.0, 3, 20
    total = lam + servers * mu

    def step(n, admit, rng):
        reward = -0.1 * n
        u = rng.random() * total
        if u < lam:
            if admit and n < buffer:
                n += 1
                reward += 4
        elif u < lam + min(n, servers) * mu:
            n -= 1
        return n, reward, False

    return dw.Simulator(step, start=0, actions=[False, True], max_episode_steps=500)


def lead_time_inventory() -> dw.Simulator:
    """Order stock that arrives two days later, with backorders."""
    costs = {"holding": 1.0, "backorder": 9.0, "fixed": 12.0, "unit": 2.0}

    def step(state, order, rng):
        on_hand, *pipeline = state
        pipeline.append(order)
        on_hand += pipeline.pop(0)
        on_hand = max(-10, min(40, on_hand - rng.poisson(5)))
        cost = costs["holding"] * max(on_hand, 0) + costs["backorder"] * max(-on_hand, 0)
        if order > 0:
            cost += costs["fixed"] + costs["unit"] * order
        return (on_hand, *pipeline), -cost, False

    return dw.Simulator(step, start=(10, 0, 0), actions=[0, 4, 8, 12], max_episode_steps=365)


def home_battery() -> dw.Simulator:
    """Charge and discharge a battery beside a solar panel."""
    hours = np.arange(24)
    tariff = np.where((hours >= 16) & (hours < 21), 0.40, 0.15)
    sunshine = np.maximum(0, 3 * np.sin((hours - 6) * np.pi / 12))
    power = {"charge": 0.1, "idle": 0.0, "discharge": -0.1}

    def step(state, action, rng):
        hour, soc = state
        new_soc = round(float(np.clip(soc + power[action], 0, 1)), 1)
        load = max(0.0, rng.normal(1.2, 0.4))
        grid = load - sunshine[hour] * rng.uniform(0.3, 1.0) + 10 * (new_soc - soc)
        price = tariff[hour] if grid > 0 else 0.05
        return ((hour + 1) % 24, new_soc), -price * grid, False

    return dw.Simulator(step, start=(0, 0.5), actions=list(power), max_episode_steps=24 * 7)


LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def tic_tac_toe() -> dw.Simulator:
    """Play noughts and crosses for both sides."""

    def free_squares(board):
        return [i for i, mark in enumerate(board) if mark == " "]

    def play(board, square, rng):
        player = "X" if board.count("X") == board.count("O") else "O"
        cells = list(board)
        cells[square] = player
        if any(all(cells[i] == player for i in line) for line in LINES):
            return tuple(cells), 1, True
        return tuple(cells), 0, " " not in cells

    return dw.Simulator(
        play, start=(" ",) * 9, actions=free_squares, all_actions=range(9), alternating=True
    )


def epidemic() -> dw.Simulator:
    """Choose restrictions in a chain-binomial SIR outbreak."""
    population, beta, recovery, beds = 200, 0.45, 0.15, 25
    measures = {"open": (1.0, 0), "masks": (0.7, 2), "lockdown": (0.3, 10)}

    def step(state, measure, rng):
        s, i = state
        contact, cost = measures[measure]
        infections = rng.binomial(s, 1 - math.exp(-beta * contact * i / population))
        recoveries = rng.binomial(i, recovery)
        s -= infections
        i += infections - recoveries
        return (s, i), -(cost + infections + 3 * max(0, i - beds)), i == 0

    def outbreak(rng):
        cases = rng.integers(2, 6)
        return population - cases, cases

    return dw.Simulator(step, start=outbreak, actions=list(measures), max_episode_steps=200)


def pig_dice() -> dw.Simulator:
    """Reach 100 at solitaire Pig in as few turns as possible."""

    def step(state, action, rng):
        score = state[0]
        turn_total = state[1]
        if action == "hold":
            return (score + turn_total, 0), -1, False
        die = rng.integers(1, 7)
        if die == 1:
            return (score, 0), -1, False
        turn_total = turn_total + die
        if score + turn_total >= 100:
            return (100, 0), 0, True
        else:
            return (score, turn_total), 0, False

    def actions(state):
        if state[1] == 0:
            return ["roll"]
        return ["roll", "hold"]

    return dw.Simulator(step, start=(0, 0), actions=actions)


class Job(Enum):
    """What the crew does to a pump this week."""

    RUN = "run"
    SERVICE = "service"
    REPLACE = "replace"


class Pump(NamedTuple):
    """A pump's condition and its age in weeks."""

    condition: str = "good"
    age: int = 0


@dataclass(frozen=True)
class Plant:
    """The economics of one pump."""

    revenue: float = 100.0
    service_cost: float = 60.0
    replacement_cost: float = 900.0
    max_age: int = 60

    def hazard(self, age: int) -> float:
        """Give the chance of getting worse this week."""
        return 1 - math.exp(-((age / 50) ** 1.5) - 0.02)

    def jobs(self, pump: Pump) -> list[Job]:
        """List what can be done."""
        return [Job.REPLACE] if pump.condition == "failed" else list(Job)

    def step(self, pump: Pump, job: Job, rng: np.random.Generator) -> tuple[Pump, float, bool]:
        """Simulate a week."""
        match job:
            case Job.REPLACE:
                return Pump(), -self.replacement_cost, False
            case Job.SERVICE:
                return pump._replace(condition="good"), -self.service_cost, False
        condition = pump.condition
        if rng.random() < self.hazard(pump.age):
            condition = "worn" if condition == "good" else "failed"
        output = {"good": 1.0, "worn": 0.7, "failed": 0.0}[condition]
        return Pump(condition, age=min(pump.age + 1, self.max_age)), output * self.revenue, False


def pump_maintenance() -> dw.Simulator:
    """Run, service or replace an ageing pump."""
    plant = Plant()
    return dw.Simulator(
        plant.step, start=Pump(), actions=plant.jobs, all_actions=list(Job), max_episode_steps=260
    )


def airline_pricing() -> dw.Simulator:
    """Price seats over 30 days, as later customers will pay more."""
    days = 30

    def step(seats, fare, rng, t):
        willingness = 120 + 130 * t / days
        demand = rng.poisson(6 * np.exp(-fare / willingness))
        sold = min(seats, demand)
        return seats - sold, fare * sold, sold == seats

    return dw.Simulator(step, start=60, actions=[99, 149, 199, 249, 329, 399], horizon=days)


MAZE = [
    "S..#....",
    ".#.#.##.",
    ".#...O..",
    ".####.#.",
    "...O..#.",
    ".#...#.G",
]
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def slippery_maze() -> dw.Simulator:
    """Cross a maze with pits, slipping now and then."""

    def step(position, move, rng):
        if rng.random() < 0.15:
            move = rng.choice(list(MOVES))
        dr, dc = MOVES[move]
        r, c = position[0] + dr, position[1] + dc
        if not (0 <= r < len(MAZE) and 0 <= c < len(MAZE[0])) or MAZE[r][c] == "#":
            r, c = position
        if MAZE[r][c] == "G":
            return (r, c), 20, True
        if MAZE[r][c] == "O":
            return (r, c), -20, True
        return (r, c), -0.1, False

    return dw.Simulator(step, start=(0, 0), actions=list(MOVES), max_episode_steps=200)


def blackjack() -> dw.Simulator:
    """Hit or stick against a dealer who stands on 17."""
    deck = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10]

    def value(total, has_ace):
        return total + 10 if has_ace and total <= 11 else total

    def deal(rng):
        first, second, showing = (int(rng.choice(deck)) for _ in range(3))
        return first + second, 1 in (first, second), showing

    def step(state, action, rng):
        total, has_ace, showing = state
        if action == "hit":
            card = int(rng.choice(deck))
            bust = total + card > 21
            return (total + card, has_ace or card == 1, showing), -1 if bust else 0, bust
        hand = [showing]
        while value(sum(hand), 1 in hand) < 17:
            hand.append(rng.choice(deck))
        dealer = value(sum(hand), 1 in hand)
        return state, 1 if dealer > 21 else np.sign(value(total, has_ace) - dealer), True

    return dw.Simulator(step, start=deal, actions=["hit", "stick"])


def server_routing() -> dw.Simulator:
    """Send each job to one of four servers of different speeds."""
    speeds = np.array([0.45, 0.3, 0.2, 0.1])
    room = 9

    def step(state, server, rng):
        queues = np.array(state)
        queues[server] += 1
        dropped = (queues > room).sum()
        done = rng.random(4) < speeds
        queues = np.maximum(np.minimum(queues, room) - done, 0)
        return tuple(queues), -queues.sum() - 20.0 * dropped, False

    return dw.Simulator(step, start=(0, 0, 0, 0), actions=4, max_episode_steps=300)


def gambler() -> dw.Simulator:
    """Stake coins on an unfair toss, to reach 50."""
    goal = 50

    def bet(money, stake, rng):
        money += stake if rng.random() < 0.45 else -stake
        return money, float(money == goal), money in (0, goal)

    return dw.Simulator(
        bet,
        start=lambda rng: rng.integers(1, goal),
        actions=lambda money: range(1, min(money, goal - money) + 1),
        all_actions=range(1, goal // 2 + 1),
    )


Dam = namedtuple("Dam", ["level", "weather"])


def reservoir() -> dw.Simulator:
    """Release water for power under Markov weather."""
    kinds = ["dry", "normal", "wet"]
    chances = {"dry": [0.7, 0.25, 0.05], "normal": [0.2, 0.6, 0.2], "wet": [0.1, 0.4, 0.5]}
    mean_inflow = {"dry": 2.0, "normal": 6.0, "wet": 14.0}

    def step(dam, release, rng):
        inflow = int(rng.gamma(2.0, mean_inflow[dam.weather] / 2))
        level = dam.level - release + inflow
        spill = max(level - 100, 0)
        energy = release * math.sqrt(dam.level / 100)
        weather = str(rng.choice(kinds, p=chances[dam.weather]))
        return Dam(level - spill, weather), energy - 2 * spill, False

    return dw.Simulator(
        step,
        start=Dam(level=50, weather="normal"),
        actions=lambda dam: [r for r in (0, 4, 8, 12, 16) if r <= dam.level],
        max_episode_steps=520,
    )


def traffic_light() -> dw.Simulator:
    """Keep or switch the green light at a crossing."""
    rates = {"NS": 0.9, "EW": 0.6}

    def step(state, action, rng):
        green, ns, ew = state
        cars = {"NS": ns, "EW": ew}
        if action == "switch":
            green = "EW" if green == "NS" else "NS"
        else:
            cars[green] = max(0, cars[green] - 3)
        for road, rate in rates.items():
            cars[road] = min(cars[road] + rng.poisson(rate), 25)
        return (green, cars["NS"], cars["EW"]), -sum(cars.values()), False

    return dw.Simulator(step, start=("NS", 0, 0), actions=("keep", "switch"), max_episode_steps=360)


def _fishing_year(biomass, effort, rng, *, growth, capacity, price):
    catch = effort * biomass
    left = biomass - catch
    left += growth * left * (1 - left / capacity)
    left = round(min(left * rng.lognormal(0, 0.15), 1.5 * capacity), 1)
    collapsed = left < 2
    return left, price * catch - 40 * effort**2 - 100 * collapsed, collapsed


def fishery() -> dw.Simulator:
    """Harvest a share of a stock that grows logistically."""
    return dw.Simulator(
        partial(_fishing_year, growth=0.6, capacity=100.0, price=2.0),
        start=lambda rng: round(rng.uniform(30, 90), 1),
        actions=[0.0, 0.1, 0.2, 0.3, 0.5],
        max_episode_steps=100,
    )


def perishable_stock() -> dw.Simulator:
    """Order platelets that keep for three days, and use the oldest first."""

    def step(state, order, rng):
        shelf = [*state, order]  # oldest first
        demand = rng.poisson(4)
        for age, units in enumerate(shelf):
            used = min(units, demand)
            shelf[age] -= used
            demand -= used
        expired = shelf[0]
        cost = 1.5 * order + 10 * demand + 4 * expired + 0.2 * sum(shelf[1:])
        return tuple(shelf[1:]), -cost, False

    return dw.Simulator(step, start=(0, 0, 0), actions=range(9), max_episode_steps=365)


def three_dice() -> dw.Simulator:
    """Pick which of three dice to roll again, twice, for the best hand."""

    def score(dice):
        different = len(set(dice))
        if different == 1:
            return 30
        if different == 3 and max(dice) - min(dice) == 2:
            return 20
        return sum(dice)

    def step(state, reroll, rng):
        dice, rolls_left = state
        rolled = [rng.integers(6) + 1 if r else d for d, r in zip(dice, reroll, strict=True)]
        dice = tuple(sorted(rolled))
        over = rolls_left == 1 or not any(reroll)
        return (dice, rolls_left - 1), score(dice) if over else 0, over

    return dw.Simulator(
        step,
        start=lambda rng: (tuple(sorted(rng.integers(1, 7, size=3).tolist())), 2),
        actions=list(itertools.product([0, 1], repeat=3)),
    )


def ev_charging() -> dw.Simulator:
    """Fill a car overnight, at a price that wanders."""

    def step(state, kw, rng, t):
        charge, cents = state
        evening_peak = 8 if t < 4 else 0
        bill = kw * (cents + evening_peak) / 100
        cents = round(cents + 0.3 * (20 - cents) + 3 * rng.standard_normal())
        return (charge + kw, min(max(cents, 5), 40)), -bill, False

    def rates(state, t):
        limit = 7 if t < 4 else 11
        return [kw for kw in [0, 3, 7, 11] if kw <= limit and state[0] + kw <= 60]

    return dw.Simulator(
        step,
        start=lambda rng: (int(rng.integers(5, 25)), 20),
        actions=rates,
        all_actions=[0, 3, 7, 11],
        horizon=12,
        final_values=lambda state: -0.8 * max(0, 55 - state[0]),
    )


class Direction(IntEnum):
    """Where a lift goes next."""

    DOWN = -1
    STOP = 0
    UP = 1


class Lift:
    """A lift that answers calls."""

    def __init__(self, floors: int, call_chance: float) -> None:
        self.floors = floors
        self.call_chance = call_chance

    def __call__(
        self, state: tuple[int, tuple[bool, ...]], move: Direction, rng: np.random.Generator
    ) -> tuple[tuple[int, tuple[bool, ...]], float, bool]:
        """Move one floor, or open the doors."""
        floor, calls = state
        floor += move
        if not 0 <= floor < self.floors:
            raise ValueError(f"there is no floor {floor}")
        waiting = [rng.random() < self.call_chance or called for called in calls]
        if move is Direction.STOP:
            waiting[floor] = False
        return (floor, tuple(waiting)), -sum(waiting) - 0.2 * abs(move), False

    def moves(self, state: tuple[int, tuple[bool, ...]]) -> list[Direction]:
        """List the moves that stay in the shaft."""
        return [move for move in Direction if 0 <= state[0] + move < self.floors]


def lift() -> dw.Simulator:
    """Answer calls on eight floors."""
    car = Lift(floors=8, call_chance=0.04)
    return dw.Simulator(
        car,
        start=(0, (False,) * car.floors),
        actions=car.moves,
        all_actions=list(Direction),
        max_episode_steps=400,
    )


def taxi_zones() -> dw.Simulator:
    """Choose the zone in which to wait for the next fare."""
    zones = 12
    setup = np.random.default_rng(7)
    places = setup.uniform(0, 10, size=(zones, 2))
    busy = setup.uniform(0.2, 0.9, size=zones)
    trips = setup.dirichlet(np.ones(zones), size=zones)

    def km(a, b):
        return np.linalg.norm(places[a] - places[b])

    def step(zone, target, rng):
        fuel = 0.4 * km(zone, target)
        if rng.random() > busy[target]:
            return target, -fuel, False
        destination = rng.choice(zones, p=trips[target])
        return destination, 3 + 1.1 * km(target, destination) - fuel, False

    return dw.Simulator(
        step, start=lambda rng: rng.integers(zones), actions=range(zones), max_episode_steps=50
    )


SIMULATORS = {
    "admission_queue": admission_queue,
    "lead_time_inventory": lead_time_inventory,
    "home_battery": home_battery,
    "tic_tac_toe": tic_tac_toe,
    "epidemic": epidemic,
    "pig_dice": pig_dice,
    "pump_maintenance": pump_maintenance,
    "airline_pricing": airline_pricing,
    "slippery_maze": slippery_maze,
    "blackjack": blackjack,
    "server_routing": server_routing,
    "gambler": gambler,
    "reservoir": reservoir,
    "traffic_light": traffic_light,
    "fishery": fishery,
    "perishable_stock": perishable_stock,
    "three_dice": three_dice,
    "ev_charging": ev_charging,
    "lift": lift,
    "taxi_zones": taxi_zones,
}

"""Ten more simulators in varied styles, written by a model with no knowledge of the compiler."""

# Many users write no type hints.
# ruff: noqa: ANN001, ANN202

import bisect
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import log, tanh
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import dwindle as dw


def bike_sharing() -> dw.Simulator:
    """Move bikes between two stations overnight."""
    cfg = SimpleNamespace(docks=20, rentals=(3, 4), returns=(3, 2), fee=10, van=2)

    def day(bikes, station, rng):
        rented = min(bikes, rng.poisson(cfg.rentals[station]))
        return min(bikes - rented + rng.poisson(lam=cfg.returns[station]), cfg.docks), rented

    def step(s, moved, rng):
        a, rented_a = day(s[0] - moved, 0, rng)
        b, rented_b = day(s[1] + moved, 1, rng)
        return (a, b), cfg.fee * (rented_a + rented_b) - cfg.van * abs(moved), False

    return dw.Simulator(
        step,
        start=(10, 10),
        actions=lambda s: range(-min(5, s[1]), min(5, s[0]) + 1),
        all_actions=range(-5, 6),
        max_episode_steps=200,
    )


JUMPS = {3: 22, 8: 26, 20: 29, 27: 1, 35: 7, 39: 56, 48: 30, 54: 34, 58: 41}


def snakes_and_ladders() -> dw.Simulator:
    """Pick a die for each throw."""

    def step(square, die, rng):
        if die == "2d6":
            roll = rng.integers(1, 7, 2).sum()
        else:
            roll = rng.integers(1, int(die[1:]), endpoint=True)
        square += roll
        if square > 60:
            square = 120 - square
        square = JUMPS.get(square, square)
        return square, -1, square == 60

    return dw.Simulator(step, start=0, actions=["d4", "d6", "2d6"], max_episode_steps=300)


class Offer(Enum):
    """What a subscriber is sent."""

    NOTHING = auto()
    EMAIL = auto()
    DISCOUNT = auto()


@dataclass(frozen=True)
class Subscriber:
    """What is known of a subscriber."""

    plan: str
    engagement: int
    months: int = 0


def churn() -> dw.Simulator:
    """Keep a subscriber with offers."""
    fees = {"basic": 8.0, "premium": 15.0}
    costs = {Offer.NOTHING: 0.0, Offer.EMAIL: 0.3, Offer.DISCOUNT: 5.0}

    def step(
        user: Subscriber, offer: Offer, rng: np.random.Generator
    ) -> tuple[Subscriber, float, bool]:
        logit = -1 - 0.35 * user.engagement - 0.03 * user.months - (offer == Offer.DISCOUNT)
        if rng.random() < 1 / (1 + np.exp(-logit)):
            return user, -costs[offer], True
        drift = rng.choice([-1, 0, 1], p=[0.35, 0.45, 0.2] if offer is Offer.NOTHING else None)
        engagement = int(np.clip(user.engagement + drift, 0, 10))
        user = replace(user, engagement=engagement, months=min(user.months + 1, 24))
        if engagement >= 8 and rng.random() < 0.1:
            user = replace(user, plan="premium")
        return user, fees[user.plan] - costs[offer], False

    return dw.Simulator(step, start=Subscriber("basic", 5), actions=list(Offer))


def forest_stands() -> dw.Simulator:
    """Fell one of four stands, or wait and risk a fire."""
    volume = 100 * (1 - np.exp(-0.3 * np.arange(10))) ** 3

    def step(ages, cut, rng):
        ages = np.asarray(ages) + 1
        ages = ages.clip(max=9)
        income = 0.0
        if cut is not None:
            income = volume[ages[cut]] - 15
            ages[cut] = 0
        ages[rng.random(ages.shape) < 0.03] = 0
        return tuple(ages.tolist()), income + 0.5 * np.mean(ages), False

    return dw.Simulator(step, start=(0, 2, 4, 6), actions=[None, 0, 1, 2, 3], max_episode_steps=150)


def retirement() -> dw.Simulator:
    """Spend and invest savings over 25 years."""

    def year(wealth, plan, rng, t):
        spend, stocks = plan
        pension = 6 if t >= 5 else 0
        consumed = wealth * spend
        growth = stocks * rng.normal(loc=1.06, scale=0.17) + (1 - stocks) * 1.02
        wealth = 5 * round((wealth - consumed) * growth / 5)
        return min(max(wealth, 0), 1000), log(1 + consumed + pension), False

    plans = [(spend, stocks) for spend in (0.03, 0.06, 0.12) for stocks in (0.0, 0.5, 1.0)]
    return dw.Simulator(year, start=300, actions=plans, horizon=25)


def dungeon_fight() -> dw.Simulator:
    """Fight a troll with a sword and three potions."""

    def step(state, action, rng):
        hp, troll, potions = state

        def roll(n, sides):
            total = 0
            for _ in range(n):
                total += rng.integers(sides) + 1
            return total

        if action == "flee":
            return state, -2, True
        elif action == "drink":
            hp = min(30, hp + roll(2, 4) + 4)
            potions -= 1
        elif (attack := roll(1, 20)) >= 8:
            troll -= roll(2 if attack == 20 else 1, 10)
        if troll <= 0:
            return (hp, 0, potions), 10, True
        if rng.random() < 0.55:
            hp -= roll(2, 6)
        return (max(hp, 0), troll, potions), -10 * (hp <= 0), hp <= 0

    def options(state):
        moves = ["attack", "flee"]
        if state[-1] > 0:
            moves.append("drink")
        return moves

    return dw.Simulator(step, start=(30, 35, 3), actions=options)


def page_cache() -> dw.Simulator:
    """Choose which cached page to evict."""
    weights = 1 / np.arange(1, 11)
    cdf = list(np.cumsum(weights / weights.sum()))

    def step(state, slot, rng):
        cache, wanted = state
        hit = wanted in cache
        if not hit:
            cache = tuple(sorted((*cache[:slot], wanted, *cache[slot + 1 :])))
        return (cache, bisect.bisect(cdf, rng.random())), 1 if hit else 0, False

    return dw.Simulator(step, start=((7, 8, 9), 0), actions=3, max_episode_steps=500)


class Stream(NamedTuple):
    """A video player's state."""

    buffer: float
    quality: int
    link: int

    @property
    def starved(self) -> bool:
        """Say whether the buffer is nearly empty."""
        return self.buffer < 1.0


def video_streaming() -> dw.Simulator:
    """Choose the bit rate of the next chunk of video."""
    bitrates = (0.4, 1.0, 2.5, 5.0)
    bandwidths = (0.8, 2.5, 7.0)
    links = np.array([[0.8, 0.2, 0.0], [0.1, 0.8, 0.1], [0.0, 0.15, 0.85]])

    def step(s: Stream, quality: int, rng: np.random.Generator) -> tuple[Stream, float, bool]:
        assert 0 <= quality < len(bitrates)
        seconds: float = 2 * bitrates[quality] / bandwidths[s.link] + rng.exponential(0.1)
        stall = max(seconds - s.buffer, 0.0)
        buffer = min(max(s.buffer - seconds, 0.0) + 2, 20.0)
        link = int(rng.choice(len(links), p=links[s.link]))
        reward = bitrates[quality] - 4 * stall - 0.5 * abs(quality - s.quality) - s.starved
        return Stream(buffer=round(buffer * 2) / 2, quality=quality, link=link), reward, False

    return dw.Simulator(step, start=Stream(0.0, 0, 1), actions=range(4), max_episode_steps=150)


def irrigation() -> dw.Simulator:
    """Water a crop through a season."""
    thirst = [2, 4, 7, 4]

    def step(field, mm, rng):
        rain = int(rng.exponential(scale=10)) if rng.random() < 0.2 else 0
        stage = field["day"] // 15
        field["water"] = min(60, max(0, field["water"] + mm + rain - thirst[stage]))
        field["day"] += 1
        return field, tanh(field["water"] / 20) - 0.03 * mm, field["day"] == 60

    return dw.Simulator(
        step, start=lambda rng: {"day": 0, "water": int(rng.integers(20, 41))}, actions=[0, 5, 15]
    )


def shut_the_box() -> dw.Simulator:
    """Shut tiles that add up to the dice."""
    moves = [(i,) for i in range(1, 10)]
    moves += [(i, j) for i in range(1, 10) for j in range(i + 1, 10) if i + j <= 12]

    def throw(rng):
        return int(sum(rng.integers(1, 7) for _ in range(2)))

    def legal(state):
        tiles, total = state
        return [m for m in moves if sum(m) == total and all(tiles >> i & 1 for i in m)]

    def step(state, move, rng):
        tiles = state[0]
        for tile in move:
            tiles ^= 1 << tile
        state = tiles, throw(rng)
        return state, sum(move), not legal(state)

    return dw.Simulator(
        step, start=lambda rng: (0b1111111110, throw(rng)), actions=legal, all_actions=moves
    )


SIMULATORS = {
    "bike_sharing": bike_sharing,
    "snakes_and_ladders": snakes_and_ladders,
    "churn": churn,
    "forest_stands": forest_stands,
    "retirement": retirement,
    "dungeon_fight": dungeon_fight,
    "page_cache": page_cache,
    "video_streaming": video_streaming,
    "irrigation": irrigation,
    "shut_the_box": shut_the_box,
}

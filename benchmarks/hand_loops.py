"""The simulators of user_simulators.py ported to numba, and plain loops around them.

A state is a tuple of ints and an action is a column. With a horizon, the time is the last part of
the state, and the last step ends the episode and pays the final value.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit

GAMMA, EPSILON, ALPHA = 0.99, 0.1, 0.1
ROWS = 1 << 16
SLOTS = 2 * ROWS

State = tuple[int, ...]
Outcome = tuple[State, float, bool]
Rng = np.random.Generator


class Port(NamedTuple):
    """A compiled simulator. `legal(state, out)` writes the legal columns and returns how many."""

    step: Callable[[State, int, Rng], Outcome]
    start: Callable[[Rng], State]
    actions: int
    limit: int = 1000
    legal: Callable[[State, np.ndarray], int] | None = None
    alternating: bool = False


@njit(inline="always")
def _find(state: State, slots: np.ndarray, keys: np.ndarray, used: int) -> tuple[int, int]:
    """Give a state's row, adding it if new, and the number of rows in use."""
    code = np.uint64(0)
    for part in state:
        code = (code + np.uint64(part)) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(code >> np.uint64(40)) & (SLOTS - 1)
    while slots[slot] >= 0:
        row = np.int64(slots[slot])
        same = True
        for i in range(len(state)):
            same &= keys[row, i] == state[i]
        if same:
            return row, used
        slot = (slot + 1) & (SLOTS - 1)
    slots[slot] = used
    for i in range(len(state)):
        keys[used, i] = state[i]
    return used, used + 1


def q_learning(port: Port) -> Callable[[int], object]:
    """Make a function that learns for a number of steps, and returns the states and Q."""
    step, start, actions, limit, legal, alternating = port
    masked = legal is not None
    discount = -GAMMA if alternating else GAMMA

    @njit
    def loop(steps: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        state = start(rng)
        slots = np.full(SLOTS, -1, np.int32)
        keys = np.empty((ROWS, len(state)), np.int64)
        q = np.zeros((ROWS, actions))
        columns = np.arange(actions)
        row, used = _find(state, slots, keys, 0)
        count = legal(state, columns) if masked else actions
        length = 0
        for _ in range(steps):
            if used > ROWS - 2:
                raise MemoryError("the table is full")
            if rng.random() < EPSILON:
                action = columns[int(rng.random() * count)]
            else:
                action = columns[0]
                for i in range(1, count):
                    if q[row, columns[i]] > q[row, action]:
                        action = columns[i]
            state, target, terminated = step(state, action, rng)
            after = row
            if not terminated:
                after, used = _find(state, slots, keys, used)
                count = legal(state, columns) if masked else actions
                best = q[after, columns[0]]
                for i in range(1, count):
                    best = max(best, q[after, columns[i]])
                target += discount * best
            q[row, action] += ALPHA * (target - q[row, action])
            row, length = after, length + 1
            if terminated or length == limit:
                state, length = start(rng), 0
                row, used = _find(state, slots, keys, used)
                count = legal(state, columns) if masked else actions
        return keys[:used], q[:used]

    return lambda steps: loop(steps, np.random.default_rng(0))


def bare(port: Port) -> Callable[[int], object]:
    """Make a function that takes a number of random legal steps, and returns the mean reward."""
    step, start, actions, limit, legal, _ = port
    masked = legal is not None

    @njit
    def loop(steps: int, rng: Rng) -> float:
        columns = np.arange(actions)
        state, length, total = start(rng), 0, 0.0
        for _ in range(steps):
            count = legal(state, columns) if masked else actions
            state, reward, terminated = step(state, columns[int(rng.random() * count)], rng)
            total += reward
            length += 1
            if terminated or length == limit:
                state, length = start(rng), 0
        return total / max(steps, 1)

    return lambda steps: loop(steps, np.random.default_rng(0))


def _always(*state: int) -> Callable[[Rng], State]:
    return njit(lambda rng: state)


@njit
def _admission(state: State, admit: int, rng: Rng) -> Outcome:
    (n,) = state
    reward = -0.1 * n
    u = rng.random() * 11.0
    if u < 5.0:
        if admit and n < 20:
            n += 1
            reward += 4
    elif u < 5.0 + min(n, 3) * 2.0:
        n -= 1
    return (n,), reward, False


@njit
def _inventory(state: State, action: int, rng: Rng) -> Outcome:
    on_hand, first, second = state
    order = 4 * action
    on_hand = max(-10, min(40, on_hand + first - rng.poisson(5.0)))
    cost = max(on_hand, 0) + 9.0 * max(-on_hand, 0)
    if order > 0:
        cost += 12.0 + 2.0 * order
    return (on_hand, second, order), -cost, False


SUNSHINE = np.maximum(0, 3 * np.sin((np.arange(24) - 6) * np.pi / 12))


@njit
def _battery(state: State, action: int, rng: Rng) -> Outcome:
    hour, tenths = state
    after = min(max(tenths + 1 - action, 0), 10)
    load = max(0.0, rng.normal(1.2, 0.4))
    grid = load - SUNSHINE[hour] * rng.uniform(0.3, 1.0) + after - tenths
    tariff = 0.40 if 16 <= hour < 21 else 0.15
    return ((hour + 1) % 24, after), -(tariff if grid > 0 else 0.05) * grid, False


LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)


@njit
def _tic_tac_toe(state: State, square: int, rng: Rng) -> Outcome:
    mine, theirs = state  # a bit for each square
    mine |= 1 << square
    for line in LINES:
        if mine & line == line:
            return (theirs, mine), 1.0, True
    return (theirs, mine), 0.0, mine | theirs == 0o777


@njit
def _free_squares(state: State, out: np.ndarray) -> int:
    taken, count = state[0] | state[1], 0
    for square in range(9):
        if not taken >> square & 1:
            out[count] = square
            count += 1
    return count


@njit
def _epidemic(state: State, measure: int, rng: Rng) -> Outcome:
    s, i = state
    contact, cost = (1.0, 0.7, 0.3)[measure], (0.0, 2.0, 10.0)[measure]
    infections = rng.binomial(s, 1 - math.exp(-0.45 * contact * i / 200))
    i += infections - rng.binomial(i, 0.15)
    return (s - infections, i), -(cost + infections + 3 * max(0, i - 25)), i == 0


@njit
def _outbreak(rng: Rng) -> State:
    cases = rng.integers(2, 6)
    return 200 - cases, cases


@njit
def _pig(state: State, hold: int, rng: Rng) -> Outcome:
    score, turn = state
    if hold:
        return (score + turn, 0), -1.0, False
    die = rng.integers(1, 7)
    if die == 1:
        return (score, 0), -1.0, False
    if score + turn + die >= 100:
        return (100, 0), 0.0, True
    return (score, turn + die), 0.0, False


@njit
def _pig_actions(state: State, out: np.ndarray) -> int:
    out[0], out[1] = 0, 1
    return 2 if state[1] else 1


@njit
def _pump(state: State, job: int, rng: Rng) -> Outcome:
    condition, age = state
    if job == 2:
        return (0, 0), -900.0, False
    if job == 1:
        return (0, age), -60.0, False
    if rng.random() < 1 - math.exp(-((age / 50) ** 1.5) - 0.02):
        condition += 1
    return (condition, min(age + 1, 60)), (100.0, 70.0, 0.0)[condition], False


@njit
def _pump_jobs(state: State, out: np.ndarray) -> int:
    if state[0] == 2:
        out[0] = 2
        return 1
    out[0], out[1], out[2] = 0, 1, 2
    return 3


FARES = np.array([99.0, 149.0, 199.0, 249.0, 329.0, 399.0])


@njit
def _airline(state: State, action: int, rng: Rng) -> Outcome:
    seats, t = state
    fare = FARES[action]
    sold = min(seats, rng.poisson(6 * math.exp(-fare / (120 + 130 * t / 30))))
    return (seats - sold, t + 1), fare * sold, sold == seats or t == 29


MAZE_ROWS = ["S..#....", ".#.#.##.", ".#...O..", ".####.#.", "...O..#.", ".#...#.G"]
MAZE = np.array([["#GO.S".index(cell) for cell in row] for row in MAZE_ROWS])
WALL, GOAL, PIT = range(3)


@njit
def _maze(state: State, move: int, rng: Rng) -> Outcome:
    if rng.random() < 0.15:
        move = rng.integers(0, 4)
    r, c = state[0] + (-1, 1, 0, 0)[move], state[1] + (0, 0, -1, 1)[move]
    if not (0 <= r < 6 and 0 <= c < 8) or MAZE[r, c] == WALL:
        r, c = state
    if MAZE[r, c] == GOAL:
        return (r, c), 20.0, True
    if MAZE[r, c] == PIT:
        return (r, c), -20.0, True
    return (r, c), -0.1, False


@njit
def _card(rng: Rng) -> int:
    return min(rng.integers(1, 14), 10)


@njit
def _hand_value(total: int, ace: int) -> int:
    return total + 10 if ace and total <= 11 else total


@njit
def _deal(rng: Rng) -> State:
    first, second = _card(rng), _card(rng)
    return first + second, int(first == 1 or second == 1), _card(rng)


@njit
def _blackjack(state: State, stick: int, rng: Rng) -> Outcome:
    total, ace, showing = state
    if not stick:
        card = _card(rng)
        bust = total + card > 21
        return (total + card, ace | int(card == 1), showing), -1.0 if bust else 0.0, bust
    dealer, dealer_ace = showing, int(showing == 1)
    while _hand_value(dealer, dealer_ace) < 17:
        card = _card(rng)
        dealer += card
        dealer_ace |= int(card == 1)
    dealer = _hand_value(dealer, dealer_ace)
    return state, 1.0 if dealer > 21 else float(np.sign(_hand_value(total, ace) - dealer)), True


@njit
def _routing(state: State, server: int, rng: Rng) -> Outcome:
    a, b, c, d = state
    a = max(min(a + (server == 0), 9) - (rng.random() < 0.45), 0)
    b = max(min(b + (server == 1), 9) - (rng.random() < 0.3), 0)
    c = max(min(c + (server == 2), 9) - (rng.random() < 0.2), 0)
    d = max(min(d + (server == 3), 9) - (rng.random() < 0.1), 0)
    return (a, b, c, d), -(a + b + c + d) - 20.0 * (state[server] == 9), False


@njit
def _gambler(state: State, action: int, rng: Rng) -> Outcome:
    stake = action + 1
    money = state[0] + (stake if rng.random() < 0.45 else -stake)
    return (money,), 1.0 if money == 50 else 0.0, money == 0 or money == 50


@njit
def _first_columns(count: int, out: np.ndarray) -> int:
    for i in range(count):
        out[i] = i
    return count


@njit
def _stakes(state: State, out: np.ndarray) -> int:
    return _first_columns(min(state[0], 50 - state[0]), out)


WEATHER = np.cumsum([[0.7, 0.25, 0.05], [0.2, 0.6, 0.2], [0.1, 0.4, 0.5]], axis=1)


@njit
def _reservoir(state: State, action: int, rng: Rng) -> Outcome:
    before, weather = state
    release = 4 * action
    level = before - release + int(rng.gamma(2.0, (1.0, 3.0, 7.0)[weather]))
    spill = max(level - 100, 0)
    u = rng.random()
    weather = int(u >= WEATHER[weather, 0]) + int(u >= WEATHER[weather, 1])
    return (level - spill, weather), release * math.sqrt(before / 100) - 2 * spill, False


@njit
def _releases(state: State, out: np.ndarray) -> int:
    return _first_columns(min(state[0] // 4 + 1, 5), out)


@njit
def _traffic(state: State, switch: int, rng: Rng) -> Outcome:
    green, ns, ew = state
    if switch:
        green = 1 - green
    elif green == 0:
        ns = max(0, ns - 3)
    else:
        ew = max(0, ew - 3)
    ns = min(ns + rng.poisson(0.9), 25)
    ew = min(ew + rng.poisson(0.6), 25)
    return (green, ns, ew), -float(ns + ew), False


@njit
def _fishery(state: State, action: int, rng: Rng) -> Outcome:
    biomass, effort = state[0] / 10, (0.0, 0.1, 0.2, 0.3, 0.5)[action]
    catch = effort * biomass
    left = biomass - catch
    left += 0.6 * left * (1 - left / 100)
    tenths = round(10 * min(left * rng.lognormal(0.0, 0.15), 150.0))
    collapsed = tenths < 20
    return (tenths,), 2 * catch - 40 * effort**2 - 100 * collapsed, collapsed


@njit
def _use(units: int, demand: int) -> tuple[int, int]:
    used = min(units, demand)
    return units - used, demand - used


@njit
def _perishable(state: State, order: int, rng: Rng) -> Outcome:
    expired, demand = _use(state[0], rng.poisson(4.0))
    a, demand = _use(state[1], demand)
    b, demand = _use(state[2], demand)
    c, demand = _use(order, demand)
    return (a, b, c), -(1.5 * order + 10 * demand + 4 * expired + 0.2 * (a + b + c)), False


@njit
def _sorted(a: int, b: int, c: int) -> State:
    low, high = min(a, b, c), max(a, b, c)
    return low, a + b + c - low - high, high


@njit
def _first_roll(rng: Rng) -> State:
    a, b, c = _sorted(rng.integers(1, 7), rng.integers(1, 7), rng.integers(1, 7))
    return a, b, c, 2


@njit
def _three_dice(state: State, reroll: int, rng: Rng) -> Outcome:
    a, b, c, left = state
    a = rng.integers(1, 7) if reroll & 4 else a
    b = rng.integers(1, 7) if reroll & 2 else b
    c = rng.integers(1, 7) if reroll & 1 else c
    a, b, c = _sorted(a, b, c)
    if left > 1 and reroll:
        return (a, b, c, left - 1), 0.0, False
    score = 30 if a == c else 20 if a + 1 == b == c - 1 else a + b + c
    return (a, b, c, left - 1), float(score), True


KILOWATTS = (0, 3, 7, 11)


@njit
def _charging(state: State, action: int, rng: Rng) -> Outcome:
    charge, cents, t = state
    kw = KILOWATTS[action]
    bill = kw * (cents + (8 if t < 4 else 0)) / 100
    cents = round(cents + 0.3 * (20 - cents) + 3 * rng.standard_normal())
    if t == 11:
        bill += 0.8 * max(0, 55 - charge - kw)
    return (charge + kw, min(max(cents, 5), 40), t + 1), -bill, t == 11


@njit
def _charging_rates(state: State, out: np.ndarray) -> int:
    most = min(7 if state[2] < 4 else 11, 60 - state[0])
    return _first_columns(1 + (most >= 3) + (most >= 7) + (most >= 11), out)


@njit
def _lift(state: State, action: int, rng: Rng) -> Outcome:
    floor, calls = state  # a bit for each floor
    move = action - 1
    floor += move
    for i in range(8):
        if rng.random() < 0.04:
            calls |= 1 << i
    if move == 0:
        calls &= ~(1 << floor)
    waiting = 0
    for i in range(8):
        waiting += calls >> i & 1
    return (floor, calls), -waiting - 0.2 * abs(move), False


@njit
def _lift_moves(state: State, out: np.ndarray) -> int:
    count = 0
    for action in range(3):
        if 0 <= state[0] + action - 1 < 8:
            out[count] = action
            count += 1
    return count


_setup = np.random.default_rng(7)
PLACES = _setup.uniform(0, 10, size=(12, 2))
BUSY = _setup.uniform(0.2, 0.9, size=12)
TRIPS = _setup.dirichlet(np.ones(12), size=12).cumsum(axis=1)


@njit
def _km(a: int, b: int) -> float:
    return math.sqrt((PLACES[a, 0] - PLACES[b, 0]) ** 2 + (PLACES[a, 1] - PLACES[b, 1]) ** 2)


@njit
def _taxi(state: State, target: int, rng: Rng) -> Outcome:
    fuel = 0.4 * _km(state[0], target)
    if rng.random() > BUSY[target]:
        return (target,), -fuel, False
    u, destination = rng.random(), 0
    while destination < 11 and TRIPS[target, destination] <= u:
        destination += 1
    return (destination,), 3 + 1.1 * _km(target, destination) - fuel, False


PORTS: dict[str, Port] = {
    "admission_queue": Port(_admission, _always(0), 2, 500),
    "lead_time_inventory": Port(_inventory, _always(10, 0, 0), 4, 365),
    "home_battery": Port(_battery, _always(0, 5), 3, 168),
    "tic_tac_toe": Port(_tic_tac_toe, _always(0, 0), 9, legal=_free_squares, alternating=True),
    "epidemic": Port(_epidemic, _outbreak, 3, 200),
    "pig_dice": Port(_pig, _always(0, 0), 2, legal=_pig_actions),
    "pump_maintenance": Port(_pump, _always(0, 0), 3, 260, _pump_jobs),
    "airline_pricing": Port(_airline, _always(60, 0), 6),
    "slippery_maze": Port(_maze, _always(0, 0), 4, 200),
    "blackjack": Port(_blackjack, _deal, 2),
    "server_routing": Port(_routing, _always(0, 0, 0, 0), 4, 300),
    "gambler": Port(_gambler, njit(lambda rng: (rng.integers(1, 50),)), 25, legal=_stakes),
    "reservoir": Port(_reservoir, _always(50, 1), 5, 520, _releases),
    "traffic_light": Port(_traffic, _always(0, 0, 0), 2, 360),
    "fishery": Port(_fishery, njit(lambda rng: (round(10 * rng.uniform(30.0, 90.0)),)), 5, 100),
    "perishable_stock": Port(_perishable, _always(0, 0, 0), 9, 365),
    "three_dice": Port(_three_dice, _first_roll, 8),
    "ev_charging": Port(
        _charging, njit(lambda rng: (rng.integers(5, 25), 20, 0)), 4, legal=_charging_rates
    ),
    "lift": Port(_lift, _always(0, 0), 3, 400, _lift_moves),
    "taxi_zones": Port(_taxi, njit(lambda rng: (rng.integers(0, 12),)), 12, 50),
}

"""The classic control tasks, from their equations of motion, in Python that compiles.

Each reads its constants from Gymnasium's environment `env`. Terms are grouped, and rounded to
single precision, where Gymnasium's results show that it does so.
"""

import math
from typing import Any

from dwindle.compiler.library.maths import single

State = tuple[Any, ...]
Outcome = tuple[State, float, bool]


class Task:
    """A start, a step and an observation."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def start(self, rng: Any) -> State:
        """Draw the first state."""
        raise NotImplementedError

    def step(self, state: State, action: Any, rng: Any) -> Outcome:
        """Move on by one step of time."""
        raise NotImplementedError

    def observe(self, state: State) -> State:
        """Give the readings."""
        raise NotImplementedError


class CartPole(Task):
    """A pole hinged on a cart (Barto, Sutton and Anderson, 1983), without friction."""

    def start(self, rng: Any) -> State:
        """Begin nearly at rest."""
        draw = rng.uniform
        return draw(-0.05, 0.05), draw(-0.05, 0.05), draw(-0.05, 0.05), draw(-0.05, 0.05)

    def step(self, state: State, action: Any, rng: Any) -> Outcome:
        """Push left or right."""
        env, (place, speed, angle, spin) = self.env, state
        sine, cosine, mass = math.sin(angle), math.cos(angle), env.total_mass
        push = env.force_mag if action == 1 else -env.force_mag
        drive = (push + env.polemass_length * (spin * spin) * sine) / mass
        inertia = env.length * (4 / 3 - env.masspole * (cosine * cosine) / mass)
        turning = (env.gravity * sine - cosine * drive) / inertia
        new_speed = speed + env.tau * (drive - env.polemass_length * turning * cosine / mass)
        new_spin = spin + env.tau * turning
        is_explicit = env.kinematics_integrator == "euler"
        place += env.tau * (speed if is_explicit else new_speed)
        angle += env.tau * (spin if is_explicit else new_spin)
        fell = bool(abs(place) > env.x_threshold or abs(angle) > env.theta_threshold_radians)
        reward = (-1.0 if fell else 0.0) if env._sutton_barto_reward else 1.0
        return (place, new_speed, angle, new_spin), reward, fell

    def observe(self, state: State) -> State:
        """Give the state itself."""
        return single(state[0]), single(state[1]), single(state[2]), single(state[3])


class MountainCar(Task):
    """A car too weak to climb straight out of its valley (Moore, 1990)."""

    def start(self, rng: Any) -> State:
        """Begin at rest near the bottom."""
        return rng.uniform(-0.6, -0.4), 0.0

    def step(self, state: State, action: Any, rng: Any) -> Outcome:
        """Drive left, coast or drive right."""
        env, (place, speed) = self.env, state
        speed += (action - 1) * env.force - env.gravity * math.cos(3 * place)
        speed = _within(speed, -env.max_speed, env.max_speed)
        place = _within(place + speed, env.min_position, env.max_position)
        if place == env.min_position and speed < 0:
            speed = 0.0
        return (place, speed), -1.0, bool(place >= env.goal_position and speed >= env.goal_velocity)

    def observe(self, state: State) -> State:
        """Give the place and the speed."""
        return single(state[0]), single(state[1])


class ContinuousMountainCar(MountainCar):
    """The same with a throttle. After the first step, all of it is in single precision."""

    def start(self, rng: Any) -> State:
        """Begin at rest near the bottom."""
        return rng.uniform(-0.6, -0.4), 0.0, False

    def step(self, state: State, action: Any, rng: Any) -> Outcome:
        """Apply a throttle from −1 to 1."""
        env, (place, speed, is_single) = self.env, state

        def held(x: float) -> float:
            return single(x) if is_single else float(x)

        push = single(_within(action, env.min_action, env.max_action) * single(env.power))
        pull = single(0.0025 * math.cos(held(3 * place)))
        speed = _within(
            held(speed + single(push - pull)), -held(env.max_speed), held(env.max_speed)
        )
        place = _within(held(place + speed), held(env.min_position), held(env.max_position))
        if place == held(env.min_position) and speed < 0:
            speed = 0.0
        arrived = place >= held(env.goal_position) and speed >= held(env.goal_velocity)
        reward = (100.0 if arrived else 0.0) - action * action * 0.1
        return (single(place), single(speed), True), reward, arrived


class Pendulum(Task):
    """A rod to swing up and hold, with too little torque to lift it at once."""

    def start(self, rng: Any) -> State:
        """Begin at any angle."""
        return rng.uniform(-math.pi, math.pi), rng.uniform(-1.0, 1.0)

    def step(self, state: State, action: Any, rng: Any) -> Outcome:
        """Apply a torque."""
        env, (angle, spin) = self.env, state
        torque = single(_within(action, -env.max_torque, env.max_torque))
        from_top = (angle + math.pi) % math.tau - math.pi
        effort = single(single(0.001) * single(torque * torque))
        cost = from_top**2 + 0.1 * spin**2 + effort
        driven = single(single(3 / (env.m * env.l**2)) * torque)
        spin += (3 * env.g / (2 * env.l) * math.sin(angle) + driven) * env.dt
        spin = _within(spin, -env.max_speed, env.max_speed)
        return (angle + spin * env.dt, spin), -cost, False

    def observe(self, state: State) -> State:
        """Give the tip's place and the spin."""
        return single(math.cos(state[0])), single(math.sin(state[0])), single(state[1])


class Acrobot(Task):
    """Two links, driven only at the joint between them (Sutton, 1996)."""

    def start(self, rng: Any) -> State:
        """Begin hanging nearly still."""
        return tuple([single(rng.uniform(-0.1, 0.1)) for _ in range(4)])

    def step(self, state: State, action: Any, rng: Any) -> Outcome:
        """Apply one of three torques, for one step of the classic Runge–Kutta method."""
        env, torque = self.env, self.env.AVAIL_TORQUE[action]
        if env.torque_noise_max > 0:
            torque += rng.uniform(-env.torque_noise_max, env.torque_noise_max)
        first = self._rates(state, torque)
        second = self._rates(_moved(state, env.dt / 2, first), torque)
        third = self._rates(_moved(state, env.dt / 2, second), torque)
        fourth = self._rates(_moved(state, env.dt, third), torque)
        total = _moved(_moved(_moved(first, 2, second), 2, third), 1, fourth)
        upper, lower, upper_spin, lower_spin = _moved(state, env.dt / 6, total)
        upper, lower = _wrapped(upper), _wrapped(lower)
        upper_spin = _within(upper_spin, -env.MAX_VEL_1, env.MAX_VEL_1)
        lower_spin = _within(lower_spin, -env.MAX_VEL_2, env.MAX_VEL_2)
        is_up = -math.cos(upper) - math.cos(lower + upper) > 1
        return (upper, lower, upper_spin, lower_spin), 0.0 if is_up else -1.0, is_up

    def observe(self, state: State) -> State:
        """Give each angle's cosine and sine, and the two spins."""
        upper, lower, upper_spin, lower_spin = state
        return (
            *(single(math.cos(upper)), single(math.sin(upper))),
            *(single(math.cos(lower)), single(math.sin(lower))),
            *(single(upper_spin), single(lower_spin)),
        )

    def _rates(self, state: State, torque: float) -> State:
        env, (upper, lower, upper_spin, lower_spin) = self.env, state
        mass_1, mass_2, length = env.LINK_MASS_1, env.LINK_MASS_2, env.LINK_LENGTH_1
        centre_1, centre_2, moment = env.LINK_COM_POS_1, env.LINK_COM_POS_2, env.LINK_MOI
        sine, cosine, gravity = math.sin(lower), math.cos(lower), 9.8
        reach = length**2 + centre_2**2 + 2 * length * centre_2 * cosine
        inertia = mass_1 * centre_1**2 + mass_2 * reach + moment + moment
        coupling = mass_2 * (centre_2**2 + length * centre_2 * cosine) + moment
        lever = mass_2 * length * centre_2
        lower_pull = mass_2 * centre_2 * gravity * math.cos(upper + lower - math.pi / 2)
        weight = (mass_1 * centre_1 + mass_2 * length) * gravity * math.cos(upper - math.pi / 2)
        whirl = -lever * lower_spin**2 * sine - 2 * lever * lower_spin * upper_spin * sine
        upper_pull = whirl + weight + lower_pull
        # The paper leaves out a term that the book has.
        fling = 0.0 if env.book_or_nips == "nips" else lever * upper_spin**2 * sine
        force = torque + coupling / inertia * upper_pull - fling - lower_pull
        lower_rate = force / (mass_2 * centre_2**2 + moment - coupling**2 / inertia)
        return upper_spin, lower_spin, -(coupling * lower_rate + upper_pull) / inertia, lower_rate


def _within(x: float, low: float, high: float) -> float:
    return min(max(float(x), float(low)), float(high))


def _moved(state: State, time: float, rates: State) -> State:
    a, b, c, d = state
    return a + time * rates[0], b + time * rates[1], c + time * rates[2], d + time * rates[3]


def _wrapped(angle: float) -> float:
    while abs(angle) > math.pi:
        angle -= math.copysign(math.tau, angle)
    return angle

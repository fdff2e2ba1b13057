"""The values that Stable-Baselines3 really uses. Frameworks are imported inside the tests."""

import csv
import math

import pytest

import dwindle as dw

pytestmark = pytest.mark.frameworks
SMALL = {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "device": "cpu"}


def fade(k, horizon):
    x = (min(k, horizon) - 1) / horizon
    return min(1.0, 1.1 - 1 / math.cosh(math.exp((0.5 - x) / 0.1)) - 0.1 * x)


def dqn(**options):
    return dw.adapters.ScheduledDQN(
        "MlpPolicy", "CartPole-v1", buffer_size=2000, **SMALL, **options
    )


def cart_pole():
    import gymnasium

    return gymnasium.make("CartPole-v1")


def epsilons_used(model, steps, **options):
    """A callback runs after each action, and before ε moves on."""
    used = []
    model.learn(steps, callback=lambda *_: used.append(model.exploration_rate) or True, **options)
    return used


def rates_used(model, steps, **options):
    used = {}

    def record(optimizer, *_):
        used[model.num_timesteps] = optimizer.param_groups[0]["lr"]

    model.policy.optimizer.register_step_pre_hook(record)
    model.learn(steps, **options)
    return used


def test_dqn_trains_and_logs_the_stretched_exponential(tmp_path):
    from stable_baselines3.common.logger import configure

    model = dqn(epsilon=dw.stretched_exponential_decay())
    model.set_logger(configure(str(tmp_path), ["csv"]))
    used = epsilons_used(model, 1000, log_interval=1)
    assert used == pytest.approx([fade(k, 1000) for k in range(1, 1001)])
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    logged = [float(row["rollout/exploration_rate"]) for row in rows]
    assert logged == pytest.approx(
        [fade(int(row["time/total_timesteps"]) + 1, 1000) for row in rows]
    )
    assert logged[0] == 1 and logged[-1] < 0.02
    assert int(rows[-1]["train/n_updates"]) > 200


def test_epsilon_carries_on_after_save_and_load(tmp_path):
    model = dqn(epsilon="stretched_exponential_decay(400)")
    used = epsilons_used(model, 200)
    model.save(tmp_path / "model")
    loaded = dw.adapters.ScheduledDQN.load(tmp_path / "model", cart_pole())
    used += epsilons_used(loaded, 240, reset_num_timesteps=False)
    assert used == pytest.approx([fade(k, 400) for k in range(1, 441)])

    replaced = dw.adapters.ScheduledDQN.load(tmp_path / "model", cart_pole(), epsilon=0.25)
    assert epsilons_used(replaced, 4) == [0.25] * 4


def test_plain_load_predicts_but_will_not_train_on_another_schedule(tmp_path):
    from stable_baselines3 import DQN

    dqn(epsilon=0.5).learn(4).save(tmp_path / "model")
    plain = DQN.load(tmp_path / "model", cart_pole())
    assert plain.predict(cart_pole().reset(seed=0)[0])[0] in (0, 1)
    with pytest.raises(dw.DwindleError, match=r"ScheduledDQN\.load"):
        plain.learn(4)


def test_parallel_environments_count_every_step():
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env("CartPole-v1", 2)
    model = dw.adapters.ScheduledDQN("MlpPolicy", envs, epsilon="linear_decay", **SMALL)
    assert epsilons_used(model, 8) == [1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a schedule"),
        ({"epsilon": 0.1, "exploration_fraction": 0.5}, "no effect"),
        ({"epsilon": "per_state(harmonic_decay)"}, "remove per_state"),
    ],
)
def test_dqn_refuses(options, message):
    with pytest.raises(dw.DwindleError, match=message):
        dqn(**options)


def test_the_learning_rate_follows_the_steps_past_the_end_and_after_load(tmp_path):
    from stable_baselines3 import PPO

    rate = dw.adapters.sb3_schedule("polynomial_decay(1, 0.5)", 80, scale=0.01)
    model = PPO("MlpPolicy", "CartPole-v1", rate, n_steps=32, batch_size=32, n_epochs=1, **SMALL)
    expected = pytest.approx({steps: 0.01 / math.sqrt(steps + 1) for steps in (32, 64, 96)})
    assert model.policy.optimizer.param_groups[0]["lr"] == 0.01
    assert rates_used(model, 80) == expected
    model.save(tmp_path / "model")
    assert rates_used(PPO.load(tmp_path / "model", cart_pole()), 80) == expected


def test_the_learning_rate_resumes_from_a_checkpoint(tmp_path):
    from stable_baselines3 import DQN

    rate = dw.adapters.sb3_schedule(dw.linear_decay(0.01, 0), 100)
    model = DQN("MlpPolicy", "CartPole-v1", rate, learning_starts=0, **SMALL)
    model.learn(100, callback=lambda *_: model.num_timesteps < 40).save(tmp_path / "model")
    used = rates_used(DQN.load(tmp_path / "model", cart_pole()), 60, reset_num_timesteps=False)
    assert used == pytest.approx({steps: 0.01 - steps / 10_000 for steps in range(44, 101, 4)})


def test_a_bare_schedule_is_not_mistaken_for_a_function_of_progress():
    from stable_baselines3 import DQN

    model = DQN("MlpPolicy", "CartPole-v1", dw.harmonic_decay(0.01), learning_starts=0, **SMALL)
    with pytest.raises(dw.DwindleError, match=r"dwindle\.adapters"):
        model.learn(8)

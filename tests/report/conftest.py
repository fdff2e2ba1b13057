import pytest

import dwindle as dw


@pytest.fixture(scope="package")
def study():
    """A study with markup in its names, an infinite regret and a clear winner."""
    fading = dw.QLearning(gamma=1, learning_rate=dw.harmonic_decay(1, 30), epsilon=0.1)
    settings = {
        "<b>x</b>": fading,
        '"><script>document.title = "ran"</script>': lambda state: 0,
        "a_name_that_goes_on_" * 5 + "学習": dw.QLearning(gamma=1, learning_rate=1, epsilon=0.1),
    }
    measures = {"<i>lowest</i>": lambda agent: agent.q.min()}
    return dw.compare("windy-random", settings, steps=100_000, seeds=12, measures=measures)


@pytest.fixture(scope="package")
def report(study, tmp_path_factory):
    return study.report(tmp_path_factory.mktemp("report") / "report.html")

"""The examples of docs/deep-rl.md run as written."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks
PAGE = Path(__file__).parents[2] / "docs" / "deep-rl.md"
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_page_has_an_example_for_each_adapter():
    for name in ("ScheduledDQN", "sb3_schedule", "ScheduledLR", "optax_schedule"):
        assert any(name in example for example in EXAMPLES)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs_on_its_own(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(example, str(PAGE), "exec"), {})

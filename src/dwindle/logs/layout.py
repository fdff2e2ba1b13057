"""Which columns of a log are read, and as what."""

from dataclasses import asdict, dataclass

from dwindle.errors import DwindleError
from dwindle.tables import Columns, Header
from dwindle.tables.table import Source


@dataclass
class Layout:
    """The headers that play each role; none where the log lacks it or it is not needed."""

    state: list[str]
    action: list[str]
    reward: list[str]
    cost: list[str]
    next_state: list[str]
    terminated: list[str]
    truncated: list[str]
    episode: list[str]
    order: list[str]

    def roles(self) -> dict[str, list[str]]:
        """The roles that some column plays."""
        return {role: names for role, names in asdict(self).items() if names}

    def used(self) -> list[str]:
        """Every column to read."""
        return [name for names in self.roles().values() for name in names]


def find_layout(source: Source, columns: Columns | None, in_order: bool) -> Layout:
    """Match the log's headers to roles. `in_order` says that the order of its rows matters."""
    header = Header(source.name, source.header, tuple(Layout.__annotations__), columns)
    state = header.require("state")
    layout = Layout(
        state,
        header.require("action"),
        *header.payoff(),
        header.next_state(state),
        header.find("terminated"),
        header.find("truncated"),
        episode=[],
        order=[],
    )
    if not layout.next_state:
        layout.episode, layout.order = header.find("episode"), header.find("order")
        if not layout.order and "order" not in header.named and header.others(layout.used()):
            raise DwindleError(
                f"{header.lacks('next_state')}; or, for it to follow from the row after, name the "
                "order and episode columns, or give the order as [] (--file-order)"
            )
        if not layout.episode and "episode" not in header.named:
            header.mention_unused("episode", layout.used())
    elif in_order:
        layout.episode = header.find("episode")
        # Without episodes, a step number that starts again in each would shuffle the rows.
        if layout.episode or "order" in header.named:
            layout.order = header.find("order")
    if layout.next_state and not layout.terminated and "terminated" not in header.named:
        header.mention_unused("terminated", layout.used())
    return layout

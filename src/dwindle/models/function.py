"""Models found by exploring the user's function from the start."""

import contextlib
import copy
import inspect
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from dwindle.compiler.library import replaces
from dwindle.errors import DwindleError, check_count
from dwindle.models import compiled_search
from dwindle.models.checks import check_size, place, still_growing
from dwindle.models.listing import Listing
from dwindle.models.outcomes import OutcomeList
from dwindle.pacing import Report, reporting
from dwindle.spaces import limits
from dwindle.spaces.build import action_indexer_for
from dwindle.spaces.labels import brief, is_immutable, key_of

DEFAULT_MAX_STATES = 1_000_000
# Compiling takes about as long as Python does to list this many: the first time, and later.
_OUTCOMES_TO_REPAY = 30_000, 2000


class HiddenStateError(DwindleError):
    """Asked twice, a function gave different outcomes."""

    where = ""


def starts_in(options: Mapping[str, Any]) -> list[Any]:
    """List the states from which a search begins."""
    start, probabilities = options.get("start"), options.get("start_probabilities")
    if start is None and not isinstance(probabilities, Mapping):
        raise DwindleError("this model needs start=, or start_probabilities= as a dict by state")
    return [start] if start is not None else list(probabilities or ())


def list_function(
    function: Callable[[Any, Any], Any],
    actions: Any,
    starts: list[Any],
    max_states: int,
    progress: bool | Report | None,
) -> Listing:
    """List every state that can be reached, with its outcomes.

    Python begins. If there proves to be much to list, a compiled search starts again.
    """
    check_function("outcomes", function, "state", "action")
    max_states = check_count("max_states", max_states, high=limits.MAX_STATES)
    fixed = None if is_action_function(actions) else action_indexer_for(actions)
    if fixed is None:
        check_function("actions", actions, "state")
    listed = () if fixed is None else tuple(map(fixed.label, range(fixed.size)))
    actions_in = (
        (lambda state: legal_actions(actions, state)) if fixed is None else lambda _: listed
    )
    found, due = OutcomeList(), _OUTCOMES_TO_REPAY[compiled_search.HAS_RUN.is_set()]
    with reporting(progress, None, "states") as report:
        for done in _explore(found, function, actions_in, starts, max_states):
            report(done)
            if len(found.next_states) > due:
                due = limits.MAX_OUTCOMES
                search = function, fixed or actions, starts, max_states, report
                if (listing := compiled_search.search(*search)) is not None:
                    return listing
    if not found.next_states:
        raise DwindleError("no start has an action with outcomes; check actions and start")
    return found.listing(found.states.settled(), fixed or found.actions.settled())


def check_function(name: str, function: Any, *arguments: str) -> None:
    """Refuse what cannot be called with these arguments, before the call fails deep in a run."""
    wanted = f"{name} must be a function of ({', '.join(arguments)})"
    if not callable(function):
        raise DwindleError(f"{wanted}, not {brief(function)}")
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # some compiled functions do not tell
        return
    try:
        signature.bind(*arguments)
    except TypeError:
        raise DwindleError(f"{wanted}, but it takes {signature}") from None


def with_time(name: str, function: Any, *arguments: str) -> tuple[Callable[..., Any], bool]:
    """Check a function of `arguments`, and make it take the time after them.

    It is given the time if it has one more parameter, named t, with no default. Also says if so.
    """
    with contextlib.suppress(TypeError, ValueError, IndexError):
        signature = inspect.signature(function, follow_wrapped=False)
        last = [*signature.parameters.values()][-1]
        if last.name == "t" and last.default is last.empty:
            if last.kind is last.KEYWORD_ONLY:
                signature.bind(*arguments, t=0)
                return lambda *given: function(*given[:-1], t=given[-1]), True
            if len(signature.parameters) == len(arguments) + 1:
                return function, True
    check_function(name, function, *arguments)
    return lambda *given: function(*given[:-1]), False


def needs_horizon(name: str) -> DwindleError:
    """The error for a function that takes the time where there is none."""
    return DwindleError(f"{name} takes the time t, so it needs a horizon; give horizon=")


def is_action_function(actions: Any) -> bool:
    """Tell a function of the state from a list of actions, which an Enum class is."""
    return callable(actions) and not isinstance(actions, Iterable)


def legal_actions(function: Callable[..., Any], state: Any, *time: int) -> list[Any]:
    """Ask the user's function for a state's actions."""
    given = function(state, *time)
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise DwindleError(
            f"the actions of state {brief(state)} must be a list, not {brief(given)}"
        )
    actions = list(itertools.islice(given, limits.MAX_ACTIONS + 1))
    if len(actions) > limits.MAX_ACTIONS:
        raise DwindleError(f"state {brief(state)} has more than {limits.MAX_ACTIONS:,} actions")
    return actions


replaces(legal_actions, folds=False)(lambda function, *arguments: function(*arguments))


def _explore(
    found: OutcomeList,
    function: Callable[[Any, Any], Any],
    actions_in: Callable[[Any], Any],
    starts: list[Any],
    max_states: int,
) -> Iterator[int]:
    """Search breadth first. After each pair, yield how many states are done."""
    watch, done = _SamplerWatch(function), 0
    waiting = deque({found.states.index(state): state for state in starts}.items())
    queued = set(range(len(waiting)))
    next_states, endings = found.next_states, found.terminated
    while waiting:
        row, state = waiting.popleft()
        safe = is_immutable(state)
        for action in actions_in(state):
            outcomes = listed_outcomes(function(state if safe else copy.deepcopy(state), action))
            first = len(next_states)
            found.add(row, action, outcomes)
            watch.notice(state, action, outcomes)
            if found.states.size > max_states or len(next_states) > limits.MAX_OUTCOMES:
                raise still_growing(found.states.size, len(next_states), state)
            for position, outcome in enumerate(outcomes, first):
                following = next_states[position]
                if following not in queued and not endings[position]:
                    queued.add(following)
                    waiting.append((following, outcome[1]))
            yield done
        if found.states.size * found.actions.size > limits.MAX_PAIRS:
            check_size(found.states.size, found.actions.size)
        done += 1
    watch.finish()


def listed_outcomes(outcomes: Any) -> Any:
    """Make a list of what a generator yields, within the limit."""
    if type(outcomes) is list or not isinstance(outcomes, Iterator):
        return outcomes
    listed = list(itertools.islice(outcomes, limits.MAX_OUTCOMES_OF_A_PAIR + 1))
    if len(listed) > limits.MAX_OUTCOMES_OF_A_PAIR:
        raise DwindleError(
            f"one action yields more than {limits.MAX_OUTCOMES_OF_A_PAIR:,} outcomes; "
            "cut off their tail"
        )
    return listed


replaces(listed_outcomes, folds=False)(lambda outcomes: outcomes)


class _SamplerWatch:
    """Asks some questions again: a sampler would pass for a model in which all is certain."""

    FIRST, THEN_EVERY, LAST = 100, 101, 2000

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = function
        self._noticed = 0
        self._certain: list[tuple[Any, Any, Any]] = []
        self._earliest: list[tuple[Any, Any, Any]] = []  # for a function that drifts

    def notice(self, state: Any, action: Any, outcomes: Any) -> None:
        self._noticed += 1
        if self._noticed <= self.FIRST or self._noticed % self.THEN_EVERY == 0:
            answer = _comparable(outcomes)
            self._ask_again(state, action, answer)
            if self._noticed <= self.FIRST and len(answer) > 1:
                self._earliest.append((state, action, answer))
            if len(answer) == 1:
                self._certain.append((state, action, answer))

    def finish(self) -> None:
        often = itertools.islice(itertools.cycle(self._certain), self.LAST)
        for question in itertools.chain(self._earliest, often):
            self._ask_again(*question)

    def _ask_again(self, state: Any, action: Any, answer: Any) -> None:
        if _comparable(listed_outcomes(self._function(copy.deepcopy(state), action))) != answer:
            error = HiddenStateError(
                f"{place(state, action)}: asked twice, the function gave different outcomes; "
                "list them all with their probabilities, or use Simulator for one that samples"
            )
            error.where = place(state, action)
            raise error


def _comparable(outcomes: Any) -> list[Any]:
    # As text, a NaN equals itself, and is left for the check that names it.
    return [(str(p), key_of(following), str(r), bool(end)) for p, following, r, end in outcomes]

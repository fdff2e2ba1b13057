"""Where runs happen: here, on threads, in worker processes, or on a Dask cluster."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from typing import Any

import loky

from dwindle.arrays import Floats
from dwindle.errors import DwindleError, check_count, import_extra, warn
from dwindle.studies import remote
from dwindle.studies.behaviour import repeatable_walk
from dwindle.studies.runs import Design, Runner, Task

Results = Generator[tuple[int, Floats], None, None]
Pool = Callable[[Sequence[Task]], Results]
"""Does the tasks, and yields each one's position and figures as it finishes."""

MAX_WORKERS = 1024
_CONNECT_SECONDS = 10
# Runs this brief are mostly Python. They take turns, as fighting over the GIL would be slower.
_BRIEF_SECONDS, _BRIEF_SECONDS_A_CHECKPOINT = 1e-3, 1.5e-4


def open_pool(
    runner: Runner, workers: int | None, cluster: Any
) -> contextlib.AbstractContextManager[Pool]:
    """Choose the pool. Compiled runs release the GIL, so only stepped ones need processes."""
    if cluster is not None:
        if workers is not None:
            raise DwindleError("give workers or cluster, not both: a cluster has its own workers")
        return _cluster(runner.design, cluster)
    count = loky.cpu_count() if workers is None else check_count("workers", workers, 1, MAX_WORKERS)
    if count == 1:
        return contextlib.nullcontext(functools.partial(_in_turn, runner))
    if runner.design.problem.runs_compiled:
        return _threads(runner, count)
    processes = _processes(runner.design, count)
    return _or_in_turn(processes, runner) if workers is None else processes


def _in_turn(runner: Runner, tasks: Sequence[Task]) -> Results:
    for position, task in enumerate(tasks):
        yield position, runner.run(task)


@contextlib.contextmanager
def _or_in_turn(opening: contextlib.AbstractContextManager[Pool], runner: Runner) -> Iterator[Pool]:
    """Finish in this process a study that cannot leave it, as nobody asked for more."""

    pool: Pool

    def run(tasks: Sequence[Task]) -> Results:
        nonlocal pool
        left = dict(enumerate(tasks))
        try:
            for position, figures in pool(tasks):
                del left[position]
                yield position, figures
        except remote.CannotTravel as error:
            warn(f"using one core, as {error}")
            pool = functools.partial(_in_turn, runner)
            for position, task in left.items():
                yield position, runner.run(task)

    with opening as pool:
        yield run


def _collect(executor: Executor, work: Callable[[Any], Floats], items: Sequence[Any]) -> Results:
    positions = {executor.submit(work, item): position for position, item in enumerate(items)}
    for future in as_completed(positions):
        yield positions.pop(future), future.result()


@contextlib.contextmanager
def _threads(runner: Runner, count: int) -> Iterator[Pool]:
    executor = ThreadPoolExecutor(count, thread_name_prefix="dwindle")
    stop, turn = threading.Event(), threading.Lock()
    seconds: dict[str, float] = {}
    brief = _BRIEF_SECONDS + _BRIEF_SECONDS_A_CHECKPOINT * len(runner.design.checkpoints)

    def run(task: Task) -> Floats:
        with turn if seconds.get(task.name, brief) < brief else contextlib.nullcontext():
            start = time.thread_time()
            figures = runner.run(task, stop)
            took = time.thread_time() - start
            seconds[task.name] = min(took, seconds.get(task.name, took))
        return figures

    try:
        yield functools.partial(_collect, executor, run)
    finally:
        stop.set()
        executor.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def _processes(design: Design, count: int) -> Iterator[Pool]:
    # loky neither forks nor reruns the user's script. Workers are never reused by a later
    # study, for they would keep the old code of a module that was edited meanwhile.
    executors: list[Any] = []

    def run(tasks: Sequence[Task]) -> Results:
        packed = [remote.pack(task) for task in tasks]
        if packed and not executors:
            executors.append(
                loky.ProcessPoolExecutor(
                    min(count, len(tasks)),
                    initializer=remote.start_worker,
                    initargs=(remote.pack(design), repeatable_walk(design), os.getpid()),
                    env={"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")},
                )
            )
        try:
            yield from _collect(executors[0], remote.run_on_kept_design, packed) if packed else ()
        except loky.BrokenProcessPool as error:
            raise DwindleError(
                "a worker process died, perhaps out of memory or crashed by the environment; "
                "try workers=1 (--workers 1) to see why"
            ) from error

    try:
        yield run
    finally:
        for executor in executors:
            executor.shutdown(kill_workers=True)


@contextlib.contextmanager
def _cluster(design: Design, cluster: Any) -> Iterator[Pool]:
    distributed = import_extra("distributed", "cluster")

    def run(tasks: Sequence[Task]) -> Results:
        futures = client.map(
            remote.run_packed, [shared] * len(tasks), list(map(remote.pack, tasks)), pure=False
        )
        positions = {future.key: position for position, future in enumerate(futures)}
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield positions[future.key], future.result()
        except distributed.KilledWorker as error:
            raise DwindleError(
                "a run killed every Dask worker that tried it; try it with workers=1 to see why"
            ) from error
        finally:
            client.cancel(futures)

    with _client(distributed, cluster) as client:
        # A task, not scattered data, so that the scheduler can remake it if its worker dies.
        shared = client.submit(bytes, remote.pack(design), pure=False)
        yield run


def _client(distributed: Any, cluster: Any) -> contextlib.AbstractContextManager[Any]:
    if isinstance(cluster, distributed.Client):
        return contextlib.nullcontext(cluster)
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str) or not address.strip():
        raise DwindleError(
            f"cluster must be a Dask client or a scheduler's address, not {cluster!r}"
        )
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DwindleError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler`, "
            "and give the address that it prints"
        ) from error
    return contextlib.closing(client)

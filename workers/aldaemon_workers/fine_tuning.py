"""Fine-tuning, in a child process of a worker.

The worker stays free to run rounds, which also get the processor first, and PyTorch's memory is
given back afterwards. The child holds a lock on its order, so that no two workers tune at once.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from aldaemon.artifacts.manifests import RoundOrder, items_at, model_of, outcome_of
from aldaemon.config.project import Project
from aldaemon.learning.compiled import thread_count
from aldaemon.learning.round_types import TuningOutcome
from aldaemon.system.locking import is_locked, try_lock
from aldaemon_workers.cache import Paused, WorkerCache
from aldaemon_workers.worker import end_with_parent

_POLL_SECONDS = 0.02
_children: dict[str, subprocess.Popen[bytes]] = {}


def supervise(cache: WorkerCache, name: str, _: int) -> None:
    """Start the child unless it is running, and wait for it while no other job needs a worker."""
    store = cache.store
    store.read(name, RoundOrder)  # a damaged order is reported, and so planned again
    for other in [other for other in _children if other != name]:
        _children[other].kill()
        _children.pop(other).wait()
    while outcome_of(name) not in store and name in store:
        child = _children.get(name)
        if child is None and not is_locked(store.path(name)):
            command = [sys.executable, "-P", "-m", __name__, str(cache.project.root), name]
            _children[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        elif child and (status := child.poll()) is not None:
            del _children[name]
            if status:
                how = f"signal {-status}, perhaps for lack of memory" if status < 0 else status
                store.write(
                    outcome_of(name), TuningOutcome(failure=f"its process ended with {how}")
                )
        if cache.is_any_job_waiting():
            raise Paused
        cache.note_progress(int(time.time()))
        time.sleep(_POLL_SECONDS)


def _tune(project: Project, name: str) -> None:
    from aldaemon.encoders.fine_tuning import fine_tune

    cache = WorkerCache(project)
    store = cache.store

    def leave_if_withdrawn() -> None:
        if name not in store:
            sys.exit()

    try:
        order = store.read(name, RoundOrder)
        (setup, recipe), training = cache.setup(order.setup), order.request.training
        examples = list(zip(items_at(store, setup, training.rows), training.labels, strict=True))
        block, encoders = cache.corpus(setup).take(training.rows), cache.encoders(setup, recipe)
        assert encoders
        names = cache.names(setup, recipe)
        trial, tuned = fine_tune(recipe, encoders, examples, block, names, leave_if_withdrawn)
        if tuned:
            store.write(model_of(name), tuned.state())
        outcome = TuningOutcome(trial)
    except Exception as error:  # trying again at once would take minutes, and fail again
        outcome = TuningOutcome(failure=f"{type(error).__name__}: {error}")
    store.write(outcome_of(name), outcome)


if __name__ == "__main__":
    end_with_parent()
    os.nice(19)
    os.environ["OMP_NUM_THREADS"] = str(thread_count())
    project, name = Project(Path(sys.argv[1])), sys.argv[2]
    if lock := try_lock(project.artifacts / name, patience=1):
        with lock:
            _tune(project, name)

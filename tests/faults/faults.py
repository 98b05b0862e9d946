"""The faults. Each returns once its cause has gone, or when only the daemon can remove it."""

import os
from contextlib import suppress

import psutil
from redis import RedisError

from tests.faults.processes import redis_servers, workers


def kill_daemon(trial):
    trial.kill_daemon()
    trial.pause(0.5)
    trial.launch()


def kill_worker(trial):
    with suppress(psutil.NoSuchProcess):
        _a_worker(trial).kill()


def freeze_worker(trial):
    """The test never lets it continue, so the daemon must replace it."""
    worker = _a_worker(trial)
    trial.must_end.append(worker)
    with suppress(psutil.NoSuchProcess):
        worker.suspend()


def kill_redis(trial):
    if trial.server:
        trial.server.kill()
        trial.pause(1.5)
        trial.server.start()
    else:
        with suppress(psutil.NoSuchProcess):
            trial.wait(lambda: redis_servers(trial.service), "Redis to run")[0].kill()


def flush_redis(trial):
    def flush():
        with suppress(RedisError):
            trial.annotator.flush_redis()
            return True

    trial.wait(flush, "Redis to take a flush")


def fill_disk(trial):
    with trial.disk.full(trial.daemon):
        trial.pause(2, least=0.5)


def kill_daemon_on_a_full_disk(trial):
    """The daemon loses whatever it had read and could not store."""
    with trial.disk.full(trial.daemon):
        trial.pause(2, least=1.5)
        trial.kill_daemon()
    trial.launch()


def damage_artifact(trial):
    kind = trial.random.choice(["features", "features", "space", "setup", "items", "round"])
    trial.may_have_lost_the_peak |= kind == "round"
    harm = trial.random.choice(["flip", "cut", "delete"])
    for path in trial.service.project.artifacts.glob(f"{kind}-*"):
        with suppress(FileNotFoundError), path.open("r+b") as file:
            size = os.fstat(file.fileno()).st_size
            if harm == "delete":
                path.unlink()
            elif harm == "cut":
                file.truncate(size // 2)
            else:
                file.seek(size // 2)
                file.write(b"damage")


def replace_folder(trial):
    trial.annotator.delete_folder(restore=trial.random.random() < 0.5)


def _a_worker(trial):
    return trial.random.choice(trial.wait(lambda: workers(trial.service), "a worker to run"))


FAULTS = [
    kill_daemon,
    kill_worker,
    freeze_worker,
    kill_redis,
    flush_redis,
    fill_disk,
    kill_daemon_on_a_full_disk,
    damage_artifact,
    replace_folder,
]

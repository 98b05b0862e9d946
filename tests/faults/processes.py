"""Looking at the processes that a test's daemon has started."""

from contextlib import suppress

import psutil


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_frozen(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_STOPPED
    return False


def family(service):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(service.process.pid).children(recursive=True)
    return []


def workers(service):
    return [one for one in family(service) if "aldaemon_workers" in _words(one)]


def redis_servers(service):
    return [one for one in family(service) if _words(one).split(" ")[0].endswith("-server")]


def peak_megabytes(pid):
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def _words(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""

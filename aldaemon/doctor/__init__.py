"""`doctor`: the daemon's own checks and a few more, run without changing anything."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial

from msgspec.structs import replace

from aldaemon.config.loading import load_settings
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.doctor import learning, services, storage
from aldaemon.doctor.finding import CheckContext, Finding
from aldaemon.errors import AldaemonError, ConfigError
from aldaemon.ledger import Ledger
from aldaemon.reporting.status import Status, read_status
from aldaemon.service.intake.unread_answers import unread_answer_notes
from aldaemon.service.settings import project_settings
from aldaemon.system.failures import FAILURES, explain
from aldaemon.system.runtime_status import read_runtime_status

_FOLDER_CHECKS = {
    "permissions": storage.check_permissions,
    "disk": storage.check_disk,
    "ledger": storage.check_ledger,
}
_PROJECT_CHECKS = {
    "config": learning.check_unused_settings,
    "pool": learning.check_pool,
    "features": learning.check_features,
    "model": learning.check_classifier,
    "compiler": learning.check_compiled_loops,
    "secrets": storage.check_secrets,
    "redis": services.check_redis,
    "daemon": services.check_daemon,
    "workers": services.check_workers,
    "connector": services.check_connector,
    "http": services.check_http,
    "status": learning.repeat_notes,
}


def examine(project: Project) -> Iterator[Finding]:
    """Run every check. Most of them are skipped if the settings cannot be read."""
    context = None
    try:
        settings = load_settings(project.config)
    except AldaemonError as error:
        for line in str(error).splitlines():
            yield Finding("fault", line, "Fix this, then run doctor again.", "config")
    else:
        settings, finding = _effective_settings(project, settings)
        yield replace(finding, check="config")
        context = CheckContext(project, settings, _status(project, settings))
    for name, folder_check in _FOLDER_CHECKS.items():
        yield from _run(name, partial(folder_check, project))
    if context:
        for name, project_check in _PROJECT_CHECKS.items():
            yield from _run(name, partial(project_check, context))


def _run(name: str, check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        for finding in check():
            yield replace(finding, check=name)
    except FAILURES as error:
        yield Finding("fault", explain(error), check=name)


def _effective_settings(project: Project, written: Settings) -> tuple[Settings, Finding]:
    """Add the defaults that the ledger has pinned, and those that depend on the pool."""
    valid = Finding("ok", f'the project is "{written.name}", and its task is {written.task}')
    with ExitStack() as closing:
        ledger = None
        with suppress(*FAILURES):
            ledger = closing.enter_context(Ledger(project.ledger))
        try:
            return project_settings(project, ledger), valid
        except FAILURES as error:
            # The pool and the ledger have checks of their own, which give more detail.
            wrong_setting = isinstance(error, ConfigError)
            return written, Finding("fault", str(error)) if wrong_setting else valid


def _status(project: Project, settings: Settings) -> Status:
    with suppress(*FAILURES):
        return read_status(project, unread_answer_notes)
    status = Status(project=settings.name)
    with suppress(OSError):
        status.daemon = read_runtime_status(project)
    return status

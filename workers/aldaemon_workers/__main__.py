"""The entry point for the workers that the daemon starts: `python -m aldaemon_workers DIR NAME`."""

import sys
from pathlib import Path

import msgspec

from aldaemon.config.project import Project
from aldaemon.transport.jobs import WorkerConfig
from aldaemon_workers.worker import run_jobs

# The line is empty if the daemon has already died.
if line := sys.stdin.buffer.readline():
    config = msgspec.json.decode(line, type=WorkerConfig)
    run_jobs(Project(Path(sys.argv[1])), sys.argv[2], config, has_parent=True)

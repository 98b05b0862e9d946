"""How the daemon starts its own workers: `python -m aldaemon_workers DIR NAME`."""

import sys
from pathlib import Path

import msgspec

from aldaemon.jobs import Briefing
from aldaemon.project import Project
from aldaemon_workers.worker import work_for_parent

# No line comes if the daemon has died meanwhile.
if line := sys.stdin.buffer.readline():
    briefing = msgspec.json.decode(line, type=Briefing)
    work_for_parent(Project(Path(sys.argv[1])), sys.argv[2], briefing)

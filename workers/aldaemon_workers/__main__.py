"""How the daemon starts its own workers: `python -m aldaemon_workers DIR NAME`."""

import sys

from aldaemon.project import Project
from aldaemon_workers.worker import work

work(Project.at(sys.argv[1]), name=sys.argv[2], until_input_ends=True)

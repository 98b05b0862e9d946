"""Python runs this as a daemon under test starts, so that a fault can strike at an exact moment."""

import os
import signal
import sys
from pathlib import Path


def freeze_before_the_stop_is_delivered(event, arguments):
    """The stop is in the ledger by then, but neither in batches/ nor on the stream."""
    if event == "os.rename" and Path(arguments[1]).name == "stop.json":
        trap = Path(os.environ["FREEZE_AT_STOP_IF_EXISTS"])
        if trap.exists():
            trap.unlink()
            os.kill(os.getpid(), signal.SIGSTOP)


if "run" in sys.orig_argv:
    sys.addaudithook(freeze_before_the_stop_is_delivered)

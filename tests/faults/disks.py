"""Two ways to leave a project without disk space."""

import resource
import subprocess
from contextlib import contextmanager, suppress

import psutil


class SmallDisk:
    """A tmpfs of the test's own, which fills up for every writer."""

    def __init__(self, folder):
        self._folder = folder

    @classmethod
    def mounted_at(cls, folder):
        """None if this user may not mount one."""
        command = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", str(folder)]
        return None if subprocess.run(command, capture_output=True).returncode else cls(folder)

    @contextmanager
    def full(self, _daemon):
        ballast = self._folder / "ballast"
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(2**20))
        try:
            yield
        finally:
            ballast.unlink()

    def close(self):
        subprocess.run(["umount", "--lazy", str(self._folder)], check=True)


class SizeLimit:
    """The kernel refuses every write to a file by the daemon and its children."""

    @contextmanager
    def full(self, daemon):
        self._limit(daemon, 0)
        try:
            yield
        finally:
            self._limit(daemon, resource.RLIM_INFINITY)

    def close(self):
        pass

    def _limit(self, daemon, size):
        # The parent first, since a child that it starts meanwhile inherits its limit.
        with suppress(psutil.NoSuchProcess):
            daemon.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
            for child in daemon.children():
                self._limit(child, size)

"""The shipped files, and the processes that the deployment tests start."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"
ALDAEMON = (sys.executable, "-m", "aldaemon")
PASSWORD = "only-for-tests"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def run(*words, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout


def write_acl(path, project="test"):
    """The shipped ACL, with a user named after each role."""
    roles = [("service", "service"), ("worker", "worker"), ("tool", "tool", project)]
    lines = [run(DEPLOY / "redis/acl-line.sh", *role, input=PASSWORD) for role in roles]
    path.write_text("".join(["user default off\n", *lines]))
    return path


def as_user(url, user):
    return url.replace("://", f"://{user}:{PASSWORD}@")


def spawn(words, log, **environment):
    with log.open("ab") as file:
        return subprocess.Popen(
            list(map(str, words)), stdout=file, stderr=file, env={**os.environ, **environment}
        )

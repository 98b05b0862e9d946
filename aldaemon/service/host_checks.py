"""Checks of the host machine that the daemon and `doctor` share."""

import os
import stat
from pathlib import Path
from shlex import quote

import psutil
from redis.connection import parse_url

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.transport.connection import URL_VARIABLE

_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "juicefs"),
    *("sshfs", "s3fs", "gcsfuse", "rclone"),
}


def check_ledger_is_local(project: Project) -> None:
    """SQLite's write-ahead log needs shared memory, which a network file system cannot give."""
    ledger = Path(os.path.realpath(project.ledger))
    mounts = [
        one for one in psutil.disk_partitions(all=True) if ledger.is_relative_to(one.mountpoint)
    ]
    # Of two mounts in one place, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda one: len(one.mountpoint), default=None)
    if mount and mount.fstype.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS:
        raise AldaemonError(
            f"{ledger.parent} is on a network file system ({mount.fstype} at {mount.mountpoint}), "
            "where the ledger can be damaged. Move the project to a local disk, or move state/ "
            "there and leave a symbolic link in its place."
        )


def exposed_password(project: Project, settings: Settings) -> str | None:
    """A warning, if other users can read a Redis password in aldaemon.toml."""
    try:
        parts = parse_url(settings.redis.url or "")  # type: ignore[no-untyped-call]
    except ValueError:
        return None  # there is no URL, or connecting refuses it
    is_readable = project.config.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
    if not (is_readable and any("password" in key for key in parts)):
        return None
    return (
        "redis.url holds a password, and other users can read aldaemon.toml. Move the URL to the "
        f"environment variable {URL_VARIABLE}, or run: chmod go-rwx {quote(str(project.config))}"
    )

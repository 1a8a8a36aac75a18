"""Keeping files from other users of the machine, whatever the umask.

An entry is its owner's alone, unless its folder was set up to be shared with a group.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path


def create_file(path: Path) -> int:
    """Create a file that must not exist yet, and return its descriptor."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    inherit(descriptor, path.parent)
    return descriptor


def inherit(descriptor: int, folder: Path) -> None:
    """Give a new, private entry to those who share its folder."""
    around = folder.stat()
    if os.geteuid() == 0:  # Or a command under sudo would lock the server out.
        with suppress(OSError):
            os.fchown(descriptor, around.st_uid, around.st_gid)
    with suppress(OSError):  # Some file systems keep no modes.
        entry = os.fstat(descriptor)
        if group := _group_bits(entry, around) & entry.st_mode >> 3:
            os.fchmod(descriptor, stat.S_IMODE(entry.st_mode) | group)


def restrict(path: Path) -> None:
    """Close an entry to all who do not share its folder, if it is there and ours to change."""
    with suppress(OSError):
        entry = path.stat()
        if excess := entry.st_mode & 0o077 & ~_group_bits(entry, path.parent.stat()):
            path.chmod(stat.S_IMODE(entry.st_mode) & ~excess)


def _group_bits(entry: os.stat_result, folder: os.stat_result) -> int:
    """Return what the folder shares. Modes 755 and 777 single out no group, so share nothing."""
    is_shared = folder.st_mode & stat.S_ISGID or folder.st_mode & 0o022 == 0o020
    return folder.st_mode & 0o070 if is_shared and entry.st_gid == folder.st_gid else 0

"""Faults of the disk and of the process, injected into this one under a folder of the test's."""

import errno
import os
import random
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

_watchers = []
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.utime"}


def _audit(event, arguments):
    if not _watchers or not (event in _CHANGES or event == "open") or isinstance(arguments[0], int):
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    root, react = watcher = _watchers.pop()  # so that it does not meet its own work
    try:
        path = Path(os.fsdecode(arguments[0])).absolute()
        if path.is_relative_to(root) and not (event == "os.mkdir" and path.exists()):
            react(event, path)
    finally:
        _watchers.append(watcher)


sys.addaudithook(_audit)


@contextmanager
def before_each_change(root, react):
    _watchers.append((root, react))
    try:
        yield
    finally:
        _watchers.clear()


def read_only(root):
    def refuse(event, path):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    return before_each_change(root, refuse)


def failing(root, at, error, *, lasting):
    """The `at`th rename fails. If `lasting`, so does whatever needs room after it."""
    renames = []

    def react(event, path):
        if len(renames) > at and lasting and event in ("open", "os.mkdir"):
            raise error
        if event == "os.rename":
            renames.append(path)
            if len(renames) == at + 1:
                raise error

    return before_each_change(root, react)


def restore(copy, root):
    """In place, since it holds the working directory."""
    for path in sorted(root.rglob("*"), reverse=True):
        if path != Path.cwd():
            path.rmdir() if path.is_dir() else path.unlink()
    shutil.copytree(copy, root, dirs_exist_ok=True)


def damage(path, kind):
    """`changed` keeps the size and the modification time, and leaves a JSON file readable."""
    content, status = bytearray(path.read_bytes()), path.stat()
    if kind == "changed":
        generator = random.Random(path.name)
        places = [at for at, byte in enumerate(content) if chr(byte) in "2345678" or path.suffix != ".json"]
        for at in generator.sample(places, min(len(places), 3)):
            content[at] ^= 1
    else:
        del content[{"emptied": 0, "truncated": len(content) // 2}[kind] :]
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

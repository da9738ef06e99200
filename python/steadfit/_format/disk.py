"""Replaces a file in one step, and keeps who may read it."""

import errno
import os
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path


def replace_file(path: str | os.PathLike[str], text: str) -> None:
    """The old file, if any, stays whole until the new one is. A link is followed."""
    try:
        old = os.stat(path) if os.path.exists(path) else None
        if old and not stat.S_ISREG(old.st_mode):
            code = errno.EISDIR if stat.S_ISDIR(old.st_mode) else errno.EINVAL
            raise OSError(code, "Not a regular file")
        _replace(Path(path).resolve(), text, old)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def _replace(target: Path, text: str, old: os.stat_result | None) -> None:
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    # Whoever opens the draft can go on reading it, so it must be private from the first.
    opener = partial(os.open, mode=old.st_mode & stat.S_IRWXU if old else 0o666)
    try:
        with open(draft, "x", encoding="utf-8", opener=opener) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_access(old, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, draft: Path) -> None:
    new, mode = draft.stat(), stat.S_IMODE(old.st_mode)
    if new.st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:
            # One group's rights must not pass to another.
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)
    if new.st_uid != old.st_uid:
        # Only root may give a file away.
        with suppress(OSError):
            os.chown(draft, old.st_uid, -1)

"""A model file: one JSON document that names its version and kind, and holds only data."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._settings import one_of, whole_number
from .disk import replace_file
from .migrations import migrate
from .schemas import SCHEMAS, VERSION

_FORMAT = "steadfit"
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def write(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    """Saves what the schema of `kind` lists of `content`."""
    saved = SCHEMAS[kind].write(content)
    document = {"format": _FORMAT, "version": VERSION, "kind": kind, "content": saved}
    # A setting may be one of NumPy's scalars.
    text = json.dumps(document, allow_nan=False, default=lambda scalar: scalar.tolist())
    replace_file(path, text + "\n")


def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """A file's kind, and its content as the present schema has it, checked."""
    data = Path(path).read_bytes()
    with blaming(path):
        document = json.loads(data)
        if not isinstance(document, dict) or document.get("format") != _FORMAT:
            raise ValueError("it does not declare the steadfit format")
        version = whole_number(document["version"], "version", 1, 2**31)
        if version <= VERSION:
            kind, content = one_of(document["kind"], "kind", SCHEMAS), document["content"]
            migrate(kind, content, version)
            return kind, SCHEMAS[kind].read(content, "content", {})
    raise ValueError(
        f"{path} has format version {version}, and this steadfit reads up to {VERSION}: "
        "upgrade steadfit to open it"
    )


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns the errors that a file's bad values cause into one that names the file."""
    try:
        yield
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged or is not a steadfit model file: {cause}") from error

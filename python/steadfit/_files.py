"""The one model file format: a small JSON document that names its kind and holds only data."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

FORMAT = "steadfit"
VERSION = 1
#: The classes that a file may name. Each has the class method `_from_saved(content)`.
KINDS = ("Fit", "EnvelopeRegressor", "IntervalRegressor", "RankRegressor")


def save(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    """Writes a model file. The old file, if any, stays whole until the new one is."""
    document = {"format": FORMAT, "version": VERSION, "kind": kind, "content": content}
    text = json.dumps(document, allow_nan=False, default=lambda array: array.tolist())
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Reads back what a `save` method wrote. Loading runs no code from the file.

    Raises:
        ValueError: if the file is damaged, is not a model file, or comes from a newer release.
    """
    data = Path(path).read_bytes()
    try:
        document = json.loads(data)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it does not declare the steadfit format")
        version, kind = document["version"], document["kind"]
        if not version > VERSION:
            if version != VERSION or kind not in KINDS:
                raise ValueError(f"format version {version!r} has no kind {kind!r}")
            return getattr(import_module("steadfit"), kind)._from_saved(document["content"])
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged or is not a steadfit model file: {cause}") from error
    raise ValueError(
        f"{path} has format version {version}, and this steadfit reads up to {VERSION}: "
        "upgrade steadfit to open it"
    )

"""Writing files so that a failure never leaves one half written."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from filelock import FileLock

_STAGE = ".memelm-staging-"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def staged_folder(folder: str | Path, replacing: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files and subfolders move into `folder` once all are written.

    It is made on entry, so a place that cannot be written fails before any long work.
    Earlier files named in `replacing` go too, so that none outlives the results that it belonged to.
    """
    folder = Path(folder)
    stage = folder / f"{_STAGE}{uuid4().hex[:12]}"
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_owning(stage))
            stage.mkdir()  # unlike mkdtemp's, it passes the folder's permissions on to its files
        except OSError as error:
            raise OSError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
        _remove_abandoned(folder)
        yield stage
        written = [path.relative_to(stage) for path in stage.rglob("*") if path.is_file()]
        for name in written:
            if (folder / name).is_dir():
                raise OSError(f"Cannot write {folder / name}: it is a folder.")
            if (folder / name).parent.is_file():
                raise OSError(f"Cannot write to the folder {(folder / name).parent}: it is a file.")
            with (stage / name).open("rb+") as file:
                os.fsync(file.fileno())
        for name in written:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
        for name in set(map(Path, replacing)) - set(written):
            (folder / name).unlink(missing_ok=True)


@contextmanager
def _owning(stage: Path) -> Iterator[None]:
    """Lock a stage, and remove it afterwards. The lock ends with the process, however that ends."""
    lock = FileLock(stage.with_suffix(".lock"))
    lock.acquire(timeout=0)
    try:
        yield
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _remove_abandoned(folder: Path) -> None:
    """A stage is locked before it is made, so one that can be locked was left by a killed process."""
    for stage in folder.glob(_STAGE + 12 * "[0-9a-f]"):
        with suppress(OSError), _owning(stage):
            pass


@contextmanager
def staged_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written."""
    path = Path(path)
    with staged_folder(path.parent) as stage:
        yield stage / path.name


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before any name or text that a spreadsheet would run as a formula."""
    table = table.rename(columns=_as_text)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, table.iloc[:, position].astype("category").map(_as_text))
    return table


def _as_text(value: Any) -> Any:
    if not isinstance(value, str) or not value.startswith(_FORMULA_STARTS):
        return value
    return f"'{value}" if pd.isna(pd.to_numeric(value, errors="coerce")) else value

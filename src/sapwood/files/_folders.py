"""Lists a Parquet folder's files, sorted by name, with their Hive partition keys."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

_CHECKSUMS = (".crc", ".md5", ".sha1", ".sha256", ".sha512")
_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")
_KEY_TYPES: list[tuple[str, str, Callable[[str], object]]] = [
    ("int64", r"-?[0-9]{1,18}", int),
    ("double", r"-?[0-9]{1,15}(\.[0-9]+)?", float),
    ("date32", r"[0-9]{4}-[0-9]{2}-[0-9]{2}", dt.date.fromisoformat),
]


class DataFile(NamedTuple):
    name: str  # for messages
    path: Path
    keys: dict[str, str | None]  # from the key=value folders below the one that was given


def list_files(path: Path) -> list[DataFile]:
    if not (parts := list(_walk(path, {}))):
        raise ValueError(f"{path} is a folder with no Parquet files.")
    return parts


def _walk(path: Path, keys: dict[str, str | None]) -> Iterator[DataFile]:
    if not path.is_dir():
        real = path.resolve(strict=True)
        if not real.is_file():
            raise ValueError(f"{path} is not a file or a folder, as Parquet must be.")
        yield DataFile(str(path), real, keys)
        return
    for name in sorted(each.name for each in path.iterdir()):
        key, sign, value = name.partition("=")
        if name.startswith("."):
            continue
        if key and sign and (path / name).is_dir():
            own = {unquote(key): None if value in _MISSING else unquote(value)}
            yield from _walk(path / name, keys | own)
        elif not (name.startswith("_") or name.lower().endswith(_CHECKSUMS)):
            yield from _walk(path / name, keys)


def key_type(values: Iterable[str | None]) -> str:
    """The first Arrow type that parses all of a key's values without merging any two."""
    given = {value for value in values if value is not None}
    for name, pattern, parse in _KEY_TYPES:
        with suppress(ValueError):
            if len({parse(x) for x in given if re.fullmatch(pattern, x)}) == len(given):
                return name
    return "large_string"

"""The syntax of LightGBM's configuration: key=value, on the command line and in a file."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sapwood.data._messages import quoted
from sapwood.data._warnings import warn
from sapwood.interop._lightgbm_names import canonical_name

MAX_FILE_BYTES = 1 << 20  # bytes


def read_config(arguments: Sequence[str]) -> tuple[dict[str, str], Path | None]:
    """The keys, and the file that was read. The command line wins, under any of a key's names."""
    given = _pairs(("the command line", argument) for argument in arguments)
    files = [given.pop(key) for key in list(given) if canonical_name(key) == "config"]
    if files[1:]:
        raise ValueError("Give only one config file.")
    if not any(files):
        return given, None
    with (path := Path(files[0])).open("rb") as file:
        written = parse(file.read(MAX_FILE_BYTES + 1), str(path))
    taken = set(map(canonical_name, given))
    return {k: v for k, v in written.items() if canonical_name(k) not in taken} | given, path


def parse(content: bytes, file: str) -> dict[str, str]:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{file} is over {MAX_FILE_BYTES:,} bytes, the limit for a config file.")
    # surrogateescape allows comments and file names in any encoding.
    lines = re.split(r"\r\n|\r|\n", content.decode("utf-8-sig", "surrogateescape"))
    bare = ((f"line {n} of {file}", line.partition("#")[0]) for n, line in enumerate(lines, 1))
    return _pairs((where, line) for where, line in bare if line.strip())


def _pairs(lines: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for where, line in lines:
        if "\0" in line:
            raise ValueError(f"{where} is not UTF-8 text.")
        key, sign, value = (part.strip().strip("\"'") for part in line.partition("="))
        if not (sign and re.fullmatch(r"\w+", key)):
            raise ValueError(f"{where} has {quoted(line.strip())}, which is not key=value.")
        if found.setdefault(key, value) != value:
            warn(f"{where} sets {key} again. As in LightGBM, the first value holds.")
    return found

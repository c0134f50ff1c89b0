"""The options that describe a data file, and opening the file as they say."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated, Any

from typer import Option

from sapwood.cli._zones import Zones

_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LIBSVM_ROW = re.compile(r"^[+\-.\deE]+([ \t]+qid:\d+)?([ \t]+\d+:[^\s:,;]+)+[ \t]*(#.*)?$", re.M)
_SAMPLE_LENGTH = 1 << 20  # characters


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    LIBSVM = "libsvm"


_BY_SUFFIX = (
    dict.fromkeys([".csv", ".tsv"], Format.CSV)
    | dict.fromkeys([".parquet", ".pq"], Format.PARQUET)
    | dict.fromkeys([".svm", ".libsvm", ".svmlight"], Format.LIBSVM)
)


def _option(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, show_default=False, **more)


@dataclass(frozen=True)
class Dialect:
    format: Annotated[Format | None, _option("By default, from the name or the contents.")] = None
    encoding: Annotated[str, _option("If not UTF-8: cp1252, utf-16 and so on.", metavar="NAME")] = (
        "utf-8"
    )
    separator: Annotated[
        str | None, _option("Between cells: a character, or 'tab'.", metavar="MARK")
    ] = None
    header: Annotated[
        bool | None, _option("Whether the columns are named.", "--header/--no-header")
    ] = None
    skip: Annotated[int, _option("Lines to skip at the top.", min=0, metavar="N")] = 0
    decimal: Annotated[str | None, _option("The decimal mark: '.' or ','.", metavar="MARK")] = None
    thousands: Annotated[str | None, _option("The mark between thousands.", metavar="MARK")] = None
    date_format: Annotated[
        list[str] | None, _option("Such as %d/%m/%Y. May be repeated.", metavar="FORMAT")
    ] = None
    zone: Annotated[
        list[str] | None, _option("Such as IST=+05:30. May be repeated.", metavar="NAME=ZONE")
    ] = None
    missing: Annotated[
        list[str] | None, _option("A cell that means missing. May be repeated.", metavar="CELL")
    ] = None
    merge_spellings: Annotated[
        bool | None,
        _option(
            "Whether NY and ny are one category. By default, only words such as Bath and BATH are.",
            "--merge-spellings/--no-merge-spellings",
        ),
    ] = None
    first_index: Annotated[
        int | None, _option("LibSVM: the index of the first column.", min=0, max=1, metavar="N")
    ] = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding is {self.encoding!r}, which is not known.") from None
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(f"--separator is {self.separator!r}, but it must be one character.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is {self.decimal!r}, but it must be '.' or ','.")
        if self.thousands not in (None, ".", ",", " ", "'") or self.thousands == self.decimal_mark:
            raise ValueError(
                f"--thousands is {self.thousands!r}, but it must be a point, a comma, a space or "
                f"an apostrophe, and differ from --decimal, which is {self.decimal_mark!r}."
            )
        self.zones()

    def zones(self) -> Zones:
        return Zones(self.zone or ())

    @property
    def delimiter(self) -> str | None:
        return "\t" if self.separator in ("tab", r"\t") else self.separator

    @property
    def decimal_mark(self) -> str:
        return self.decimal or "."


def name_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def is_parquet(path: Path, dialect: Dialect) -> bool:
    if dialect.format:
        found = dialect.format == Format.PARQUET
    else:
        by_name = _BY_SUFFIX.get(_suffix_and_opener(path)[0]) == Format.PARQUET
        found = str(path) != "-" and (by_name or path.is_dir() or _has_magic(path))
    if found and str(path) == "-":
        raise ValueError("standard input is not a file or a folder, as Parquet must be.")
    return found


def copy_as_utf8(path: Path, dialect: Dialect, copy: Path) -> Format:
    """Writes a text file to `copy` in UTF-8 with LF line ends, and returns its format.

    DuckDB reads the copy. Without extensions it lacks bzip2, xz and encodings such as cp1252. It
    also refuses mixed line ends, takes a path for a glob or a URL, and cannot read a pipe twice.
    Skipped lines are left blank, so that line numbers stay the same.
    """
    suffix, opener = _suffix_and_opener(path)
    if suffix in (".xls", ".xlsx", ".ods"):
        raise ValueError(f"{path} is a workbook. Save its sheet as CSV.")
    known = dialect.format or _BY_SUFFIX.get(suffix)
    _decode(path, opener or open, dialect, copy)
    with copy.open(encoding="utf-8") as file:
        start = file.read(_SAMPLE_LENGTH)
    if not start.strip():
        raise ValueError(f"{name_of(path)} is empty.")
    if known:
        return known
    rows = [line for line in start.split("\n")[:100] if line.strip() and line[0] != "#"]
    is_libsvm = 2 * sum(bool(_LIBSVM_ROW.match(row)) for row in rows) >= max(len(rows), 1)
    return Format.LIBSVM if is_libsvm else Format.CSV


def _suffix_and_opener(path: Path) -> tuple[str, Callable[..., IO[str]] | None]:
    """The suffix that gives the format, and the decompressor if there is one."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    opener = _OPENERS.get(suffixes[-1]) if suffixes else None
    return "".join(suffixes[-2:-1] if opener else suffixes[-1:]), opener


def _has_magic(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"  # Parquet's magic bytes, then a page header


def _decode(path: Path, opener: Callable[..., IO[str]], dialect: Dialect, copy: Path) -> None:
    encoding = "utf-8-sig" if codecs.lookup(dialect.encoding).name == "utf-8" else dialect.encoding
    source, more = (sys.stdin.fileno(), {"closefd": False}) if str(path) == "-" else (path, {})
    try:
        with (
            opener(source, "rt", encoding=encoding, **more) as text,
            copy.open("w", encoding="utf-8", newline="\n") as out,
        ):
            out.writelines("\n" for _ in zip(range(dialect.skip), text, strict=False))
            shutil.copyfileobj(text, out)
    except UnicodeError:
        raise ValueError(
            f"{name_of(path)} is not {dialect.encoding} text. Give its --encoding, such as cp1252 "
            "or utf-16."
        ) from None
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} cannot be decompressed: {error}.") from None

"""Users' text in messages: escaped and shortened, so it cannot flood or control a terminal."""

import unicodedata
from collections.abc import Sequence

MAX_LISTED = 8
_MAX_CELL_LENGTH = 60
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of some scripts


def one_line(name: object) -> str:
    """The name as text, with its line breaks and control characters written as escapes."""
    text = name.decode("latin-1") if isinstance(name, bytes) else str(name)
    if text.isprintable():
        return text or "''"
    return "".join(
        c if c in _JOINERS or c.isprintable() or unicodedata.category(c) == "Zs" else repr(c)[1:-1]
        for c in text
    )


def shortened(text: str, width: int) -> str:
    """Cuts the middle out of a long text, since long names often differ only at the end."""
    return text if len(text) <= width else f"{text[: width * 2 // 3]}…{text[-(width // 3 - 1) :]}"


def quoted(cell: object) -> str:
    return shortened(repr(cell), _MAX_CELL_LENGTH)


def shown(name: object) -> str:
    return shortened(one_line(name), _MAX_CELL_LENGTH)


def listed(names: Sequence[object]) -> str:
    first = ", ".join(map(shown, names[:MAX_LISTED]))
    more = len(names) - MAX_LISTED
    return f"{first} and {more:,} more" if more > 0 else first


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 'es' if thing.endswith('s') else 's'}"


def require_unicode(title: str, texts: Sequence[str]) -> None:
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        culprit = error.object[error.start]
        raise ValueError(f"{title} holds {culprit!r}, which is not valid Unicode.") from None

"""Decides which spellings in a text column are the same category.

Bath, BATH and bath. are one word, but mW and MW are two units, and m² is not m2. So letter case and
a final period are ignored in words, and never in codes.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from sapwood.files._raw_table import normalized

_SAMPLE = 1000
_TOKEN = re.compile(r"\w+")
_WORD_LETTERS = 4  # the shortest word; one fewer in a column of mostly longer words
_WIDTHS = ("<wide>", "<narrow>", "<noBreak>")
# Units that are as long as words, but whose case matters: milli or mega, pico or peta.
_UNIT = re.compile(
    r"cal|[mp](pa|hz|ev|[aw]h|bar|bps|mol|rad|sec|rem|gal|(bit|byte|ohm|amp|volt|watt)s?)"
)


class Spellings:
    """The levels of a column. `merges` is --merge-spellings, or None if it was not given."""

    def __init__(self, levels: Sequence[str], merges: bool | None) -> None:
        self._merges = merges
        self._alike: dict[str, list[str]] = defaultdict(list)
        for level in levels:
            self._alike[normalized(level)].append(level)
        groups = list(self._alike.values())
        self.collisions = [
            group for group in groups if group[1:]
        ]  # levels that differ only in form
        sample = [_TOKEN.findall(x[0]) for x in groups[:: len(groups) // _SAMPLE + 1]]
        # In a column of ids such as aXbQ, even abcd and Abcd are different.
        self._are_ids = 2 * sum(not all(map(_has_plain_case, x)) for x in sample) > len(sample)
        words = sum(any(_is_word(token, _WORD_LETTERS) for token in x) for x in sample)
        self._letters = _WORD_LETTERS - (2 * words > len(sample))

    def alike(self, cell: str) -> list[str]:
        """The levels that equal the cell once normalized, whether or not they mean the same."""
        return self._alike.get(normalized(cell), [])

    def same(self, cell: str) -> list[str]:
        """The levels that mean the same as the cell."""
        return [level for level in self.alike(cell) if self._key(level) == self._key(cell)]

    def _key(self, text: str) -> str:
        if self._merges is not None:
            return normalized(text) if self._merges else text
        if normalized(text) in ("yes", "no") and "yes" in self._alike:
            return normalized(text)
        text = unicodedata.normalize("NFC", "".join(map(_of_usual_width, text)))
        if self._are_ids:
            return text
        if text.endswith(".") and _is_word(re.split(r"\W", text)[-2], self._letters):
            text = text[:-1]
        return _TOKEN.sub(lambda x: x[0].lower() if _is_word(x[0], self._letters) else x[0], text)


def _has_plain_case(token: str) -> bool:
    return token in (token.lower(), token.upper(), token.capitalize())


def _is_word(token: str, letters: int) -> bool:
    """A word needs three different letters, which keeps the genotypes aabb and AABB apart."""
    lower = token.lower()
    is_long = len(token) >= letters and len(set(lower)) > 2
    return is_long and token.isalpha() and _has_plain_case(token) and not _UNIT.fullmatch(lower)


def _of_usual_width(character: str) -> str:
    is_variant = unicodedata.decomposition(character).startswith(_WIDTHS)
    return unicodedata.normalize("NFKC", character) if is_variant else character

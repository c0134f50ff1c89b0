"""Prints cpp/model/unicode_tables.hpp, from the Unicode data of Python 3.12.

A saved model's terms were folded by these tables, so other tables need a new model format.
"""

import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

VERSION = "15.0.0"
SEPARATOR, WORD, MARK, SYMBOL, UNSPACED = range(5)  # CharacterClass
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # they are decomposed and composed by arithmetic

# How the letters' names begin, in scripts whose words are not set apart by spaces. Korean has
# spaces, but joins its particles to their words.
UNSPACED_NAMES = (
    "BALINESE", "BOPOMOFO", "CJK", "HANGUL", "HIRAGANA", "IDEOGRAPHIC", "JAVANESE", "KATAKANA",
    "KHMER", "LAO", "MYANMAR", "NEW TAI", "TAI ", "THAI", "TIBETAN", "YI ",
)  # fmt: skip


def class_of(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] == "L" and unicodedata.name(character, "").startswith(UNSPACED_NAMES):
        return UNSPACED
    if category in ("Cn", "Co") or character in "!#%&?@":  # emoji of later versions are in Cn
        return SYMBOL
    return {"L": WORD, "N": WORD, "M": MARK, "S": SYMBOL}.get(category[0], SEPARATOR)


def folded(character: str) -> str:
    """Its case-folded compatibility decomposition. An invisible character has an empty one."""
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    if is_selector or (unicodedata.category(character) == "Cf" and character != "\u200b"):
        return ""
    for _ in range(2):
        character = unicodedata.normalize("NFKD", character).casefold()
    return unicodedata.normalize("NFKD", character)


def properties() -> Iterator[int]:
    last = None
    for code in range(sys.maxunicode + 1):
        bits = unicodedata.combining(chr(code)) << 3 | class_of(chr(code))
        if bits != last:
            yield code << 11 | bits
        last = bits


def foldings() -> tuple[list[int], list[int], str]:
    runs: list[tuple[int, int, str]] = []
    for code in range(sys.maxunicode + 1):
        if code in HANGUL_SYLLABLES or (result := folded(chr(code))) == chr(code):
            continue
        first, count, start = runs[-1] if runs else (0, 0, "")
        if code == first + count and result == (start and start[:-1] + chr(ord(start[-1]) + count)):
            runs[-1] = (first, count + 1, start)
        else:
            runs.append((code, 1, result))
    pool = ""
    for result in sorted({run[2] for run in runs}, key=lambda each: (-len(each), each)):
        pool += "" if result in pool else result
    return (
        [first << 11 | count for first, count, _ in runs],
        [pool.index(result) << 5 | len(result) for _, _, result in runs],
        pool,
    )


def compositions() -> Iterator[int]:
    for code in range(sys.maxunicode + 1):
        parts = unicodedata.decomposition(chr(code)).split()
        is_pair = len(parts) == 2 and not parts[0].startswith("<")
        if is_pair and unicodedata.normalize("NFC", chr(code)) == chr(code):
            yield int(parts[0], 16) << 42 | int(parts[1], 16) << 21 | code


def print_array(comment: str, declaration: str, values: Iterable[int]) -> None:
    numbers = textwrap.fill(" ".join(f"{value}," for value in values), 100)
    print(f"// {comment}\ninline constexpr {declaration}[] = {{\n{numbers}\n}};\n")


def main() -> None:
    if unicodedata.unidata_version != VERSION:
        sys.exit(f"This needs Unicode {VERSION}, as in Python 3.12.")
    print(f"// Character data of Unicode {VERSION}, written by tools/unicode_tables.py.")
    print('#pragma once\n\n#include "base/types.hpp"\n\nnamespace sapwood::unicode {\n')
    print("// clang-format off")
    comment = "Runs of code points: the first << 11 | combining class << 3 | CharacterClass."
    print_array(comment, "uint32_t kProperties", properties())
    runs, results, pool = foldings()
    print_array("Runs that folding changes: the first << 11 | count.", "uint32_t kFoldedRuns", runs)
    comment = "By run: its place in kFolded << 5 | length. The last code point rises along the run."
    print_array(comment, "uint32_t kFoldings", results)
    print_array("What the runs fold to.", "char32_t kFolded", map(ord, pool))
    comment = "Canonical compositions: first << 42 | second << 21 | composite."
    print_array(comment, "uint64_t kCompositions", sorted(compositions()))
    print("// clang-format on\n\n}  // namespace sapwood::unicode")


if __name__ == "__main__":
    main()

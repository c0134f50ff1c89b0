"""A text's terms and outputs in plain Python, as docs/file-format.md describes them."""

import math
import unicodedata
from itertools import pairwise

UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI")  # those that the tests use
SHORT_TEXTS, LENGTH = 0, 1


def is_unspaced(character):
    return character.isalpha() and unicodedata.name(character).startswith(UNSPACED)


def tokens(text):
    text = "".join(x for x in text if x not in "\u00ad\u200d\ufe0f")
    for _ in range(2):
        text = unicodedata.normalize("NFKD", text).casefold()
    found, last = [], "space"
    for character in unicodedata.normalize("NFKC", text):
        category = unicodedata.category(character)[0]
        if category == "M":
            if last != "space":
                found[-1] += character
        elif is_unspaced(character) or category == "S" or character in "!#%&?@":
            found, last = [*found, character], "single"
        elif category not in "LN":
            last = "space"
        elif last == "word":
            found[-1] += character
        else:
            found, last = [*found, character], "word"
    return found


def terms(text, is_short):
    words = tokens(text)
    triples = zip(words, words[1:], words[2:], strict=False)
    runs = [*zip(words), *pairwise(words)]
    runs += [run for run in triples if all(is_unspaced(word[0]) for word in run)]
    found = {"t" + " ".join(run) for run in runs}
    if is_short and words:
        found.add("w" + " ".join(words))
        for word in (f" {word} " for word in words if not is_unspaced(word[0])):
            grams = {word[i : i + n] for n in (3, 4) for i in range(len(word) - n + 1)}
            found |= {"c" + gram for gram in grams - {word}}
    return {term for term in found if len(term.encode()) <= 129}


def vocabulary(arrays):
    joined, ends = arrays["term_bytes"].tobytes(), arrays["term_ends"]
    return {joined[a:b].decode(): i for i, (a, b) in enumerate(pairwise([0, *ends]))}


def outputs(arrays, texts):
    numbers, intercepts, options = vocabulary(arrays), arrays["intercepts"], arrays["options"]
    weights = arrays["weights"].astype(float).reshape(len(numbers), len(intercepts))
    for text in texts:
        found = [numbers[x] for x in terms(text or "", SHORT_TEXTS in options) if x in numbers]
        idf = arrays["idf"][found].astype(float)
        row = [*intercepts + idf @ weights[found] / (math.hypot(*idf) or 1)]
        row += [word in found for word in arrays["words"]]
        row += [len(tokens(text or ""))] * (LENGTH in options)
        yield [math.nan] * len(row) if text is None else row

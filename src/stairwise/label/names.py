"""Finding an object's name in a transcript, by spelling alone."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

_WORD = re.compile(r"[^\W_]+(?:'\w+)?")
_CARRIER = re.compile(r"^(?:.*?\b(?:the|an?|this is|it is|it's) )?(?:(?:the|an?) )?")
_NOT_IN_A_NAME = {"the", "a", "an", "and", "or", "not", "no", "i", "you", "it", "thank", "thanks", "okay", "bye"}
_MOST_WORDS = 4


def plain(text: str) -> str:
    """Lower-case words with single spaces between them."""
    return " ".join(_WORD.findall(text.casefold()))


def bare_name(words: str) -> str:
    """The words less an English lead-in such as "pick up the", or nothing if what is left does not look like a name."""
    if "not" in plain(words).split():
        return ""
    name = _CARRIER.sub("", plain(words)).removesuffix(" please").split()
    # Whisper sometimes repeats itself.
    return "" if len(name) > min(_MOST_WORDS, len(set(name))) or _NOT_IN_A_NAME.intersection(name) else " ".join(name)


def said_outright(words: str, objects: Sequence[str]) -> list[str]:
    """The names that are in the words. "Cup" does not count where it is part of "red cup"."""
    found, rest = [], f" {plain(words)} "
    for name in sorted(filter(plain, objects), key=len, reverse=True):
        if (padded := f" {plain(name)} ") in rest:
            found.append(name)
            while padded in rest:
                rest = rest.replace(padded, " | ")
    return found


def substituted(words: str, name: str) -> tuple[float, str]:
    """How like the name the nearest run of words is, from 0 to 1, and the sentence with the name in its place."""
    spoken = name.replace("_", " ")
    spans, count = [match.span() for match in _WORD.finditer(words)], len(spoken.split())
    runs = [(start, end) for i, (start, _) in enumerate(spans) for _, end in spans[i : i + count + 1]]
    # Someone who says only a name leaves no other words to keep.
    runs = [(spans[0][0], spans[-1][1])] if len(spans) <= count else runs
    likeness, start, end = max((SequenceMatcher(None, plain(words[a:b]), plain(name)).ratio(), a, b) for a, b in runs)
    if plain(words[start:end]) == plain(name):
        return likeness, words
    cased = spoken.title() if words[start:end].istitle() and " " in words[start:end] else spoken
    return likeness, words[:start] + (cased[:1].upper() + cased[1:] if words[start].isupper() else cased) + words[end:]

"""Turns headers and descriptions into plain words."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

from event_pipeline.matching.lexicon import lexicon

Words = tuple[str, ...]

MAX_CHARACTERS = 300
JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])(?![A-Z]s\b)")
INITIALS = re.compile(r"\b(?:[A-Za-z]\.){2,}[A-Za-z]?\b")
NAMESPACE = re.compile(r"^[a-z][\w./:-]{2,}#(?=[a-z]{3})")  # as in rdfs#label
IDEOGRAPHS = "\u3040-\u30ff\u4e00-\u9fff"
# Whatever is not a known separator is kept, so that a symbol or a sign always tells two headers apart.
TOKEN = re.compile(rf"[{IDEOGRAPHS}]+|[^\W\d_{IDEOGRAPHS}]+|(?:(?<![^\W_])-)?\d+|[^\w\s.,:;/()\[\]'\"’?-]")
SYMBOLS = {">": "gt", "<": "lt", "≥": "gte", "≤": "lte", "=": "eq", "+": "plus", "$": "usd", "€": "eur", "£": "gbp"}
LINKS = frozenset({"of", "the", "de", "du", "des", "del", "der", "di", "da", "la"})
SENTENCE_END = re.compile(r"[.;](?:\s|$)|\b(?:not|never|no|except|unlike|rather|excluding)\b", re.IGNORECASE)
PHRASE_BREAK = re.compile(
    r"([,:()]|\b(?:or|and|of|for|in|on|at|by|to|from|with|as|that|which|who|whose|where|when|is|are|was|were)\b)"
)
ARTICLES = frozenset({"a", "an", "the", "one", "each", "its", "their"})


def tokens(text: str) -> list[str]:
    """The words as written, in lower case and without accents."""
    text = INITIALS.sub(lambda found: found[0].replace(".", ""), text[:MAX_CHARACTERS])
    bare = re.sub("[\u0300-\u036f\ufeff\u200b]", "", unicodedata.normalize("NFKD", text))
    return TOKEN.findall(JOINT.sub(" ", unicodedata.normalize("NFC", bare)).casefold())


def vocabulary(headers: Iterable[str]) -> frozenset[str]:
    """The words that may be found inside run-together headers: general ones, and those that stand alone in these."""
    return lexicon().whole_words | {word for header in headers for word in tokens(header) if len(word) > 2}


def plain_words(text: str, known: Collection[str] = ()) -> Words:
    """`from_addr`, `StartAddress` and `startaddress` all give ("start", "address")."""
    written = [part for token in tokens(NAMESPACE.sub("", text[:MAX_CHARACTERS])) for part in _parts(token, known)]
    if len(written) > 1:
        written[0] = {"from": "start", "to": "end"}.get(written[0], written[0])
        written[-1] = {"from": "start", "to": "end"}.get(written[-1], written[-1])
        if written[-1] == "at":
            written[-1] = "time"
    words: list[str] = []
    for position, word in enumerate(written):
        meaning = lexicon().same.get(word) or lexicon().same.get(_singular(word))
        if meaning == ("number",) and written[position + 1 : position + 2] == ["of"]:
            words.append("count")
        elif word == "full" and written[position + 1 :] == ["name"]:
            continue
        elif word not in LINKS or position in (0, len(written) - 1):
            words += meaning or [SYMBOLS.get(word, _singular(word))]
    return tuple(words)


def first_sentence(description: str) -> str:
    """Up to any denial, since what follows one is what the field does not mean."""
    return SENTENCE_END.split(description[:MAX_CHARACTERS])[0].lower()


def paraphrases(name: Words, description: str) -> list[Words]:
    """Other names that a description gives outright: itself, and the name with a word swapped across an "or"."""
    sentence = first_sentence(description)
    found = [_phrase(sentence)]
    for choices in _alternatives(sentence):
        for used in (choice for choice in choices if set(choice) <= set(name)):
            at = name.index(used[0])
            before, after = (tuple(word for word in part if word not in used) for part in (name[:at], name[at:]))
            found += [tuple(dict.fromkeys(before + other + after)) for other in choices if other != used]
    # A description that leaves out a word of the name, and puts none in its place, is vaguer than the name.
    return [words for words in found if not set(words) <= set(name)]


def _alternatives(sentence: str) -> list[list[Words]]:
    """Each list of the form "a, b or c"."""
    pieces = PHRASE_BREAK.split(sentence)
    lists: list[list[Words]] = []
    run: list[Words] = []
    closing = False
    for phrase, link in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        if words := _phrase(phrase):
            run.append(words)
        if closing and link != "or":
            lists.append(run)
        if link != "or" and (closing or link != ","):
            run = []
        closing = link == "or"
    return lists


def _phrase(text: str) -> Words:
    return plain_words(" ".join(word for word in tokens(text) if word not in ARTICLES))


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes")):
        return word[:-2]
    # Short words may be codes, where every letter counts.
    return word[:-1] if len(word) > 4 and word.endswith("s") and not word.endswith(("ss", "us", "is")) else word


def _parts(token: str, known: Collection[str]) -> list[str]:
    general = lexicon()
    if token in general.same or token in general.whole_words:
        return [token]
    if re.match(f"[{IDEOGRAPHS}]", token):
        return re.findall(_ideograph_words(), token)
    for cut in range(3, len(token) - 1):
        head, tail = token[:cut], token[cut:]
        if head in known and (tail in known or (len(tail) > 2 and tail in general.same)):
            return [*_parts(head, known), *_parts(tail, known)]
    return [token]


@cache
def _ideograph_words() -> str:
    """These scripts have no spaces: take the known words, and the rest a character at a time."""
    return "|".join([*(word for word in lexicon().same if len(word) > 1 and word >= "\u3040"), "."])

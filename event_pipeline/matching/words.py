"""Turns headers and descriptions into plain words."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cache, lru_cache

from event_pipeline.matching.word_lists import word_lists

Words = tuple[str, ...]

MAX_CHARACTERS = 300
SHORTEST_RUN, LONGEST_RUN = 5, 40  # letters that may be words run together
JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])(?![A-Z]s\b)")
INITIALS = re.compile(r"\b(?:[A-Za-z]\.){2,}[A-Za-z]?\b|\b[A-Z]/[A-Z]\b")
POSSESSIVE = re.compile(r"(?<=\w)['’][sS]\b")
NAMESPACE = re.compile(r"^[a-z][\w./:-]{2,}#(?=[a-z]{3})")  # as in wgs84_pos#lat
RDF_LABEL = re.compile(r"^(?:rdfs[:#]|\S*rdf-schema#)label$")  # that standard's word for a thing's name
BRACKETED = re.compile(r"^<([^<>]+)>$")
IDEOGRAPHS = "\u3040-\u30ff\u4e00-\u9fff"
# Whatever is not a known separator is kept, so that a symbol or a sign always tells two headers apart.
TOKEN = re.compile(rf"[{IDEOGRAPHS}]+|[^\W\d_{IDEOGRAPHS}]+|(?:(?<![^\W_])-)?\d+|[^\w\s.,:;/()\[\]'\"’?-]")
SYMBOLS = {">": "gt", "<": "lt", "≥": "gte", "≤": "lte", "=": "eq", "+": "plus", "$": "usd", "€": "eur", "£": "gbp"}
AT_EITHER_END = {"from": "start", "to": "end", "at": "time"}
LINKS = frozenset({"of", "the", "de", "du", "des", "del", "der", "di", "da", "la"})
SENTENCE_END = re.compile(r"[.;](?:\s|$)|\b(?:not|never|no|except|unlike|rather|excluding)\b", re.IGNORECASE)
PHRASE_BREAK = re.compile(
    r"([,:()]|\b(?:or|and|of|for|in|on|at|by|to|from|with|as|that|which|who|whose|where|when|is|are|was|were)\b)"
)
ARTICLES = frozenset({"a", "an", "the", "one", "each", "its", "their"})


def tokens(text: str) -> list[str]:
    """The words as written, in lower case and without accents."""
    text = INITIALS.sub(lambda found: re.sub("[./]", "", found[0]), POSSESSIVE.sub("", text[:MAX_CHARACTERS]))
    bare = re.sub("[\u0300-\u036f\ufeff\u200b]", "", unicodedata.normalize("NFKD", text))
    return TOKEN.findall(JOINT.sub(" ", unicodedata.normalize("NFC", bare)).casefold())


def plain_words(text: str, known: Container[str] = ()) -> Words:
    """`from_addr`, `StartAddress` and `startaddress` all give ("start", "address").

    A token that is not `known` is split into words that are.
    """
    return plain([part for token in _name_tokens(text[:MAX_CHARACTERS]) for part in _parts(token, known)])


@lru_cache(maxsize=2**13)
def _name_tokens(text: str) -> Words:
    return tuple(tokens(NAMESPACE.sub("", RDF_LABEL.sub("name", BRACKETED.sub(r"\1", text)))))


def plain(written: Sequence[str]) -> Words:
    """The words that these tokens stand for."""
    if len(written) == 1:
        return _meaning(written[0])
    words: list[str] = []
    last = len(written) - 1
    for position, word in enumerate(written):
        if word in AT_EITHER_END and position in (0, last) and (word, position) != ("at", 0):
            words.append(AT_EITHER_END[word])
        elif position < last and written[position + 1] == "of" and _meaning(word) == ("number",):
            words.append("count")
        elif word not in LINKS or position in (0, last):
            words += _meaning(word)
    return ("name",) if words == ["full", "name"] else tuple(words)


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


@lru_cache(maxsize=2**15)
def _meaning(word: str) -> Words:
    same = word_lists().same
    return same.get(word) or same.get(_singular(word)) or (SYMBOLS.get(word, _singular(word)),)


def _parts(token: str, known: Container[str]) -> list[str]:
    if not token.isascii() and re.match(f"[{IDEOGRAPHS}]", token):
        return re.findall(_ideograph_words(), token)
    if token in known or not SHORTEST_RUN <= len(token) <= LONGEST_RUN:
        return [token]
    general = _general_words()

    @cache
    def split(rest: str) -> list[str] | None:
        if rest in known or rest in general:
            return [rest]
        heads = (rest[:cut] for cut in range(len(rest) - 2, 2, -1))
        ways = ([head, *tail] for head in heads if split(head) == [head] and (tail := split(rest[len(head) :])))
        return min(ways, key=len, default=None)

    return split(token) or [token]


@cache
def _general_words() -> frozenset[str]:
    lists = word_lists()
    return frozenset({*lists.same, *lists.whole_words, *lists.narrowing, "of"})


@cache
def _ideograph_words() -> str:
    """These scripts have no spaces: take the known words, and the rest a character at a time."""
    return "|".join([*(word for word in word_lists().same if len(word) > 1 and word >= "\u3040"), "."])

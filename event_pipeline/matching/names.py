"""What a header or a column is called."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from event_pipeline.matching.words import Words, first_sentence, paraphrases, plain_words
from event_pipeline.schema.names import header_key

MAX_ALIASES = 24


@dataclass(frozen=True)
class Naming:
    wordings: tuple[Words, ...]  # the name first, then its other names, then what the description offers
    written: tuple[str, ...]  # the name and its other names, as people wrote them
    description: str = ""  # up to any denial
    described: Words = ()
    excluded: tuple[Words, ...] = ()  # names that are known not to mean it

    @property
    def own(self) -> Words:
        return self.wordings[0]


def spelling(header: str) -> str:
    """Equal for headers that differ only in case, spacing, _ - and /."""
    return header_key(header.replace("/", " ")) or header


def name_of(
    name: str, known: Container[str], others: Sequence[str] = (), description: str = "", excluded: Sequence[str] = ()
) -> Naming:
    def worded(text: str) -> Words:
        return plain_words(text, known) or (text,)

    spelled = {worded(text): text for text in reversed([name, *others[-MAX_ALIASES:]])}
    wordings = tuple(dict.fromkeys([worded(name), *spelled, *paraphrases(worded(name), description)]))
    sentence = first_sentence(description)
    return Naming(
        wordings=wordings,
        written=tuple(spelled[words] for words in wordings if words in spelled),
        description=sentence,
        described=plain_words(sentence),
        excluded=tuple(words for words in dict.fromkeys(map(worded, excluded)) if words not in wordings),
    )

"""Judges names together: whether a row of headers may be a record, and whether its columns are people."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from event_pipeline.privacy.cells import looks_like_data, shape
from event_pipeline.privacy.words import ends_as_header, has_header_word, is_all_header_words, is_named, is_usual_header
from event_pipeline.schema.names import header_key
from event_pipeline.schema.sketch import Sketch

_MIN_HEADERS = 3


def may_be_a_record(sketches: Mapping[str, Sketch]) -> bool:
    """Over columns of text, a reader takes any row of words for the header. Here it must differ from the rest."""
    alike = [header for header, sketch in sketches.items() if _is_like_its_values(header, sketch)]
    if 2 * len(alike) <= len(sketches):
        return False
    # "Kansas City" and "Owner" end in header words too, so against a sign of a record those prove nothing.
    if any(_recurs(h, sketches[h]) or looks_like_data(h) or (is_named(h) and sketches[h].values) for h in alike):
        return not (are_plainly_headers(sketches) or any(map(ends_as_header, _words_among(sketches))))
    return not any(is_usual_header(header) for header in _words_among(sketches))


def are_plainly_headers(row: Collection[str]) -> bool:
    return 2 * sum(ends_as_header(each) or is_all_header_words(each) for each in _words_among(row)) > len(row)


def headers_of_people(sketches: Mapping[str, Sketch]) -> set[str]:
    """A column for each person. Many headers are two capitalised words, so it takes more to show than for keys."""
    by_kind = defaultdict(list)
    for header, sketch in sketches.items():
        if is_named(header):
            by_kind["number" if sketch.kind in ("long", "decimal", "double") else sketch.kind].append(header)
    addresses = sum(map(looks_like_data, sketches))
    for named in by_kind.values():
        count = addresses + sum(not has_header_word(header) for header in named)
        if count >= _MIN_HEADERS and 2 * count > len(sketches):
            return set(named)
    return set()


def _words_among(row: Collection[str]) -> list[str]:
    return [header for header in row if not looks_like_data(header)]


def _recurs(header: str, sketch: Sketch) -> bool:
    return header_key(header) in map(header_key, sketch.values)


def _is_like_its_values(header: str, sketch: Sketch) -> bool:
    if not sketch.values or _recurs(header, sketch):
        return True
    return sketch.kind == "text" and _style(header) in set(map(_style, sketch.values))


def _style(text: str) -> str:
    """The kinds of sign that it starts with and holds, so that one name is like another."""
    signs = shape(text)
    return signs[:1] + "".join(sorted(set(signs) & set("Aax9@ ")))

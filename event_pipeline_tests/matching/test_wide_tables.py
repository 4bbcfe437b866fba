"""The shortcuts that make a wide table cheap, each against the plain way."""

import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from event_pipeline.matching import conflicts, matrices
from event_pipeline.matching import matcher as matcher_module
from event_pipeline.matching.bags import Bags
from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.comparison import Comparison
from event_pipeline.matching.judgement import Judgement
from event_pipeline.matching.lexicon import lexicon_for
from event_pipeline.matching.matcher import Matcher
from event_pipeline.matching.nearness import Nearness
from event_pipeline.matching.recognition import recognise
from event_pipeline.matching.remembered import Remembered
from event_pipeline.matching.scorer import WEAKEST, assign, shipped_weights
from event_pipeline.matching.usage import usage_of
from event_pipeline.matching.word_forms import forms_among, is_form_of
from event_pipeline.schema.sketch import Sketch
from event_pipeline_tests.matching.tables import LINEUP, PEOPLE, REWORDED, outcome, sources, targets

SIDED = ["start", "end", "net", "gross", "vip"]
WORDS = [*SIDED, "price", "cost", "date", "name", "id", "qty", "quantity", "per", "1", "2", "stage", "artist", "amt"]
SKETCHES = [*LINEUP.values(), *REWORDED.values(), *PEOPLE.values(), Sketch(), Sketch(kind="date")]


def names(dice, count):
    return list(dict.fromkeys(" ".join(dice.sample(WORDS, dice.randint(1, 3))) for _ in range(count)))


def file_and_table(dice):
    headers = names(dice, 24)
    table = [
        TargetColumn(
            name,
            dice.choice(SKETCHES),
            dice.choice(["", f"The {dice.choice(headers)} of a show."]),
            aliases=tuple(names(dice, dice.randrange(3))),
            deliveries=tuple(dice.sample(SKETCHES, dice.randrange(3))),
            passed_over=tuple(dice.sample(headers, dice.randrange(3))),
            partners=3,
        )
        for name in names(dice, 20)
    ]
    return [SourceColumn(header, dice.choice(SKETCHES), {dice.choice(table).name: 0.5}) for header in headers], table


def judged(matcher, file, table):
    sides = matcher.sides(file, table)
    comparison = Comparison(file, table, sides, "Concerts.", usage_of(lexicon_for(None)), matcher.embedder)
    return Judgement(comparison, recognise(file, table, *sides, {}), shipped_weights().of(matcher.embedder))


@pytest.mark.parametrize("pairs_at_once", [1, 200])
def test_blocks_of_rows_give_what_the_whole_does(matcher, monkeypatch, pairs_at_once):
    file, table = file_and_table(random.Random(1))
    whole, match = judged(matcher, file, table), matcher.match(file, table)
    monkeypatch.setattr(matrices, "PAIRS_AT_ONCE", pairs_at_once)
    blocked = judged(matcher, file, table)
    assert len(blocked.comparison.blocks) > 3 > len(whole.comparison.blocks)
    assert blocked.scores == pytest.approx(whole.scores, abs=1e-5)
    assert blocked.places == whole.places != ([], [])
    for name, found in whole.choice_features.items():
        assert blocked.choice_features[name] == pytest.approx(found, abs=1e-5), name
    assert matcher.match(file, table) == match


@pytest.mark.parametrize("combine", [np.minimum, np.multiply])
@pytest.mark.parametrize("weights", [[1.0], [0.25, 1.0, 3.0]])
def test_bags_share_what_a_look_at_each_pair_finds(combine, weights):
    dice = random.Random(2)
    bags = [{word: dice.choice(weights) for word in dice.sample(WORDS, dice.randrange(6))} for _ in range(30)]
    mine, theirs = bags[:18], bags[18:]
    plain = [[sum(combine(a[key], b[key]) for key in a.keys() & b.keys()) for b in theirs] for a in mine]
    assert Bags(mine, theirs, combine).shared(slice(3, 18)).tolist() == plain[3:]


def test_the_index_of_word_forms_misses_none():
    dice = random.Random(3)
    words, others = ({"".join(dice.choices("aabss1", k=dice.randint(1, 8))) for _ in range(400)} for _ in range(2))
    plain = [pair for pair in product(words, others) if is_form_of(*pair)]
    assert sorted(forms_among(words, others)) == sorted(plain) != []


def test_opposed_names_are_those_with_opposed_words():
    dice = random.Random(4)
    mine, theirs = ([tuple(name.split()) for name in names(dice, 80)] for _ in range(2))
    plain = [[bool(conflicts.opposed_words(one, other)) for other in theirs] for one in mine]
    assert conflicts.opposed(mine, theirs)(slice(0, len(mine))).tolist() == plain
    assert np.any(plain)


def test_the_best_free_pair_is_always_chosen_next():
    dice = np.random.default_rng(5)
    scores, allowed = dice.integers(-30, 4, (70, 90)) / 4, dice.random((70, 90)) < 0.9
    free, plain = np.where(allowed, scores, WEAKEST), []
    while free.max() > WEAKEST:
        row, column = np.unravel_index(free.argmax(), free.shape)
        plain.append((row, column))
        free[row], free[:, column] = WEAKEST, WEAKEST
    assert [(choice.row, choice.column) for choice in assign(scores, allowed)] == plain


def test_known_headers_need_no_lexicon(monkeypatch):
    monkeypatch.delattr(matcher_module, "lexicon_for")
    assert outcome(Matcher().match(sources(LINEUP), targets(LINEUP))) == {name: ("map", name) for name in LINEUP}


def test_only_new_names_are_set_against_the_lexicon_for_the_next_file(monkeypatch):
    matcher, file, measured, measure = Matcher(None), sources(REWORDED), [], Nearness._measured
    matcher.match(file, targets(LINEUP))
    monkeypatch.setattr(Nearness, "_measured", lambda *given: measured.extend(given[1]) or measure(*given))
    matcher.match([*file, replace(file[0], header="zzyzx")], targets(LINEUP))
    assert measured == [("zzyzx",)]


def test_the_answers_least_lately_used_are_forgotten():
    remembered, asked = Remembered(3), []
    for keys in ("abca", "ad", "acdb", "efghi"):
        assert remembered.answers(keys, lambda new: asked.extend(new) or map(str.upper, new)) == list(keys.upper())
    assert "".join(asked) == "abcdbefghi"

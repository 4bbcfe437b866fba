"""Harder versions of labelled cases, for fitting."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cases import Case

from event_pipeline.schema.sketch import Sketch, spread

SMALL_FILE = 8
DROPPED = 0.25


def cut_short(case: Case) -> Case:
    """Partners send small files too."""

    def cut(sketch: Sketch) -> Sketch:
        return sketch.replace(values=tuple(spread(sketch.values, SMALL_FILE)))

    return replace(
        case,
        is_altered=True,
        sources=[replace(source, sketch=cut(source.sketch)) for source in case.sources],
        targets=[replace(target, sketch=cut(target.sketch)) for target in case.targets],
    )


def thinned(case: Case, seed: int = 0) -> Case:
    """Some headers lose their column and some columns their header, so look-alikes are left with only each other."""
    dice = random.Random(f"{case.name} {seed}")
    optional = sorted(set(case.matches.values()) - {target.name for target in case.targets if target.required})
    lacking = {name for name in optional if dice.random() < DROPPED}
    unwanted = {name for name in sorted(set(case.matches.values()) - lacking) if dice.random() < DROPPED}
    return replace(
        case,
        is_altered=True,
        sources=[source for source in case.sources if case.matches.get(source.header) not in lacking] or case.sources,
        targets=[target for target in case.targets if target.name not in unwanted] or case.targets,
    )


def crossed(cases: Sequence[Case], count: int) -> Iterator[Case]:
    """Files against tables of other families."""
    dice = random.Random(count)
    families = sorted({case.family for case in cases})
    for _ in range(count):
        one, other = (dice.choice([c for c in cases if c.family == name]) for name in dice.sample(families, 2))
        yield replace(
            other,
            name=f"{one.name} for {other.name}",
            files=(other.files[0], one.files[1]),
            sources=one.sources,
            matches={},
            ambiguous=set(),
            unrelated=True,
        )

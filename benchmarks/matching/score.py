"""Scores the matcher on folders of cases and of families, beside exact names and Coma.

python benchmarks/matching/score.py FOLDERS... [--coma [PYTHON]] [--model NAME | --no-model] [--mistakes]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from statistics import fmean

from baselines import BELONGS_SHARE, coma, exact_names
from cases import Case, read_cases
from families import as_pairs, in_order, read_families
from variations import crossed

from event_pipeline.matching.columns import Match
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.matcher import Matcher

UNRELATED_PAIRS = 100
CONFIDENCE_BANDS = (0.3, 0.5, 0.7, 0.9, 1.0)


def tally(case: Case, match: Match) -> Counter[str]:
    if case.unrelated:
        return Counter(unrelated=1, turned_away=int(not match.related))
    counts = Counter(true=len(set(case.matches.values())))
    if case.purpose or len(case.matches) >= BELONGS_SHARE * min(len(case.sources), len(case.targets)):
        counts.update(related=1, let_in=int(match.related))
    for column in match.columns:
        if column.target is not None and (column.source, column.target) not in case.ambiguous:
            right, sure = case.matches.get(column.source) == column.target, column.decision == "map"
            counts.update(suggested=1, right=int(right), sure=int(sure), sure_right=int(sure and right))
    return counts


def figures(label: str, n: Counter[str]) -> str:
    return (
        f"| {label} | {2 * n['right'] / max(1, n['suggested'] + n['true']):.3f} | {n['sure_right']}/{n['sure']} "
        f"| {n['sure_right'] / max(1, n['true']):.3f} | {n['turned_away']}/{n['unrelated']} "
        f"| {n['let_in']}/{n['related']} |"
    )


def calibration(answers: Sequence[tuple[Case, Match]]) -> Iterator[str]:
    """How often the suggestions that ask are right, by their confidence."""
    asked = [
        (column.confidence, case.matches.get(column.source) == column.target)
        for case, match in answers
        for column in match.columns
        if column.decision == "ask" and not case.unrelated and (column.source, column.target) not in case.ambiguous
    ]
    yield "| Confidence of `ask` | Suggestions | Mean confidence | Right |\n|---|---|---|---|"
    for low, high in pairwise(CONFIDENCE_BANDS):
        if band := [answer for answer in asked if low <= answer[0] < high]:
            confidence, right = map(fmean, zip(*band, strict=True))
            yield f"| {low} to {high} | {len(band)} | {confidence:.2f} | {right:.2f} |"


def as_files(answers: Sequence[tuple[Case, Match]]) -> str:
    """What a reviewer of a declared table would meet, leaving aside questions about values."""
    n = Counter[str]()
    for case, match in answers:
        counts, filled = tally(case, match), {column.target for column in match.columns}
        is_right = counts["right"] == counts["suggested"] and filled >= set(case.matches.values())
        is_settled = all(t.name in filled or (t.name in match.absent and not t.required) for t in case.targets)
        is_sure = match.related and is_settled and all(column.decision != "ask" for column in match.columns)
        n.update(right=int(is_right), sure=int(is_sure), wrong=int(is_sure and not is_right))
    return f"{len(answers)} files: {n['right']} right as suggested, {n['sure']} all sure, {n['wrong']} of those wrong"


def print_mistakes(case: Case, match: Match) -> None:
    for column in match.columns:
        truth = case.matches.get(column.source)
        if column.target != truth and (column.source, column.target) not in case.ambiguous:
            print(f"{case.name}: {column.source}: {column.decision} {column.target} ({column.confidence}), not {truth}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--coma", nargs="?", const=sys.executable, metavar="PYTHON", help="a Python with valentine")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--no-model", dest="model", action="store_const", const=None)
    parser.add_argument("--mistakes", action="store_true", help="list each wrong or missed match")
    options = parser.parse_args()
    matcher = Matcher(options.model)
    if options.model and matcher.embedder is None:
        raise SystemExit(f"{options.model} could not be loaded. Use --no-model to score without it.")

    def answered(cases: Iterable[Case]) -> list[tuple[Case, Match]]:
        return [(c, matcher.match(c.sources, c.targets, BELONGS_SHARE, purpose=c.purpose)) for c in cases]

    def total(answers: Iterable[tuple[Case, Match]]) -> Counter[str]:
        return sum(starmap(tally, answers), Counter())

    families = read_families(*options.folders)
    of_families = [case for family in families for case in as_pairs(family)]
    cases = [*read_cases(*options.folders), *of_families, *crossed(of_families, UNRELATED_PAIRS * (len(families) > 1))]
    pairs, declared = answered(cases), answered(case for family in families for case in in_order(family))
    for answer in (*pairs, *declared) if options.mistakes else ():
        print_mistakes(*answer)
    print("| Cases | F1 | Right, of unasked | True matches unasked | Unrelated turned away | Related let in |")
    print("|---|---|---|---|---|---|")
    for name in dict.fromkeys(case.family for case in cases):
        print(figures(name, total(answer for answer in pairs if answer[0].family == name)))
    print(figures("all pairs", total(pairs)))
    print(figures("all pairs, by exact names", total((case, exact_names(case)) for case in cases)))
    if options.coma:
        print(figures("all pairs, by Coma", total(zip(cases, coma(cases, options.coma), strict=True))))
    if declared:
        print(figures("declared tables", total(declared)), "", as_files(declared), sep="\n")
    print("", *calibration([*pairs, *declared]), sep="\n")


if __name__ == "__main__":
    main()

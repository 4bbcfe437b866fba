"""Scores the matcher on a folder of cases, beside exact names and Coma.

python benchmarks/matching/score.py CASES... [--leave-out] [--coma [PYTHON]] [--model NAME | --no-model] [--mistakes]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from baselines import BELONGS_SHARE, coma, exact_names
from cases import Case, read_cases

from event_pipeline.matching.columns import Match
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder
from event_pipeline.matching.matcher import Matcher

CONFIDENCE_BANDS = (0.3, 0.5, 0.7, 0.9, 1.0)


def tally(case: Case, match: Match) -> Counter[str]:
    if case.unrelated:
        return Counter(unrelated=1, turned_away=int(not match.related))
    counts = Counter(true=len(case.matches))
    if len(case.matches) >= BELONGS_SHARE * min(len(case.sources), len(case.targets)):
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


def left_out_matchers(cases: Sequence[Case], model: str | None) -> dict[str, Matcher]:
    """For each family, a matcher whose weights were fitted without it."""
    from fit import examples_of, fit

    examples = examples_of(cases, Embedder(model or DEFAULT_MODEL))
    families = {case.family for case in cases}
    return {family: Matcher(model, fit([e for e in examples if e.case.family != family])) for family in families}


def print_mistakes(case: Case, match: Match) -> None:
    for column in match.columns:
        truth = case.matches.get(column.source)
        if column.target != truth and (column.source, column.target) not in case.ambiguous:
            print(f"{case.name}: {column.source}: {column.decision} {column.target} ({column.confidence}), not {truth}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--coma", nargs="?", const=sys.executable, metavar="PYTHON", help="a Python with valentine")
    parser.add_argument("--leave-out", action="store_true", help="score each family with weights fitted on the others")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--no-model", dest="model", action="store_const", const=None)
    parser.add_argument("--mistakes", action="store_true", help="list each wrong or missed match")
    options = parser.parse_args()
    cases = read_cases(*options.cases)
    families: dict[str, Counter[str]] = {case.family: Counter() for case in cases}
    shipped = dict.fromkeys(families, Matcher(options.model))
    matchers = left_out_matchers(cases, options.model) if options.leave_out else shipped
    if options.model and any(matcher.embedder is None for matcher in matchers.values()):
        raise SystemExit(f"{options.model} could not be loaded. Use --no-model to score without it.")
    answers = [(case, matchers[case.family].match(case.sources, case.targets, BELONGS_SHARE)) for case in cases]
    for case, match in answers:
        families[case.family] += tally(case, match)
        if options.mistakes:
            print_mistakes(case, match)
    print("| Cases | F1 | Right, of unasked | True matches unasked | Unrelated turned away | Related let in |")
    print("|---|---|---|---|---|---|")
    for family, counts in families.items():
        print(figures(family, counts))
    print(figures("all", sum(families.values(), Counter())))
    print(figures("all, by exact names", sum((tally(case, exact_names(case)) for case in cases), Counter())))
    if options.coma:
        print(figures("all, by Coma", sum(map(tally, cases, coma(cases, options.coma)), Counter())))
    print("", *calibration(answers), sep="\n")


if __name__ == "__main__":
    main()

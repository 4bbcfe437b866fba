"""Fits the matcher's weights to folders of cases and of families, and writes them into the package.

python benchmarks/matching/fit.py FOLDERS... [--leave-out]    # needs scipy
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from baselines import BELONGS_SHARE
from cases import Case, read_cases
from families import as_pairs, at_many_ages, read_families
from numpy.typing import NDArray
from regression import Observed, logistic
from score import figures, tally
from variations import crossed, cut_short, thinned

from event_pipeline.matching.comparison import Comparison
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder
from event_pipeline.matching.judgement import Judgement
from event_pipeline.matching.lexicon import lexicon_for
from event_pipeline.matching.matrices import Features
from event_pipeline.matching.recognition import Recognised, recognise
from event_pipeline.matching.scorer import WEIGHTS_FILE, Linear, Stages, Weights
from event_pipeline.matching.sides import sides_of
from event_pipeline.matching.usage import usage_of
from event_pipeline.matching.verdicts import Verdicts

UNRELATED, FOLDS = 300, 4
ENOUGH_MATCHES = 60  # a family with more is weighted down, so that no one subject sets the weights
_UNFITTED = Linear(bias=0, weights={})
_NO_STAGES = Stages(pair=_UNFITTED, choice=_UNFITTED, presence=_UNFITTED, belonging=_UNFITTED, most_in_conflict=1)
_NO_WEIGHTS = Weights(with_embeddings=_NO_STAGES, without_embeddings=_NO_STAGES, claim=0.99, claim_in_doubt=0.8)


@dataclass(frozen=True)
class Example:
    case: Case
    comparison: Comparison
    recognised: Recognised
    right: NDArray[np.bool_]
    scored: NDArray[np.bool_]  # false for ambiguous pairs

    @property
    def group(self) -> tuple[str, bool]:
        return self.case.family, bool(self.case.purpose)

    @property
    def features(self) -> Features:
        return self.comparison.features(slice(0, len(self.case.sources)))

    def verdicts(self, judgement: Judgement, weights: Weights = _NO_WEIGHTS) -> Verdicts:
        sides = self.comparison.headers, self.comparison.columns
        return Verdicts(self.case.sources, self.case.targets, sides, self.recognised, weights, judgement)


def fitting_cases(*roots: Path) -> list[Case]:
    """Each as it is and made harder, with files set against other families' tables."""
    pairs, families = read_cases(*roots), read_families(*roots)
    plain = [*pairs, *(case for family in families for case in (*at_many_ages(family), *as_pairs(family)))]
    related = [case for case in plain if not case.unrelated]
    short = (cut_short(case) for case in pairs if not case.unrelated)
    return [*plain, *short, *map(thinned, related), *crossed(related, UNRELATED)]


def example_of(case: Case, embedder: Embedder | None) -> Example:
    usage = usage_of(lexicon_for(None))
    sides = sides_of(case.sources, case.targets, lambda: usage.lexicon.common_words)
    return Example(
        case,
        Comparison(case.sources, case.targets, sides, case.purpose, usage, embedder),
        recognise(case.sources, case.targets, *sides, {}),
        right=np.array([[case.matches.get(s.header) == t.name for t in case.targets] for s in case.sources]),
        scored=np.array([[(s.header, t.name) not in case.ambiguous for t in case.targets] for s in case.sources]),
    )


def fit(with_embeddings: Sequence[Example], without: Sequence[Example]) -> Weights:
    claims = [
        (claim.is_clear, bool(each.right[pair]))
        for each in with_embeddings
        for pair, claim in each.recognised.claims.items()
        if each.scored[pair] and not each.case.unrelated
    ]
    return Weights(
        with_embeddings=fit_stages(with_embeddings),
        without_embeddings=fit_stages(without),
        claim=_share([right for is_clear, right in claims if is_clear]),
        claim_in_doubt=_share([right for is_clear, right in claims if not is_clear]),
    )


def fit_stages(examples: Sequence[Example]) -> Stages:
    """Each stage is fitted on what the ones before it give."""
    related = [example for example in examples if not example.case.unrelated]
    sizes: Counter[tuple[str, bool]] = Counter()
    for each in related:
        sizes[each.group] += int(each.right.sum())
    say = {group: min(1, (ENOUGH_MATCHES / max(1, size)) ** 0.7) for group, size in sizes.items()}

    def judged(stages: Stages, among: Sequence[Example] = related) -> list[tuple[Example, Judgement]]:
        return [(each, Judgement(each.comparison, each.recognised, stages)) for each in among]

    pairs = [Observed(e.features, e.right, e.scored & e.recognised.allowed, say[e.group]) for e in related]
    stages = _NO_STAGES.replace(pair=logistic(pairs))

    choosing = [(each, judgement) for each, judgement in judged(stages) if judgement.choices]
    chosen = [Observed(j.choice_features, e.right[j.places], e.scored[j.places], say[e.group]) for e, j in choosing]
    choice = logistic(chosen)
    likely_in_conflict = [
        bool(right)
        for (_, judgement), each in zip(choosing, chosen, strict=True)
        for right in each.right[each.scored & (judgement.in_conflict > 0) & (choice.log_odds(each.features) > 0)]
    ]
    stages = stages.replace(choice=choice, most_in_conflict=_share(likely_in_conflict))

    presence = [_presence(e, judgement, say[e.group]) for e, judgement in judged(stages) if e.case.purpose]
    belonging = [found for each, judgement in judged(stages, examples) if (found := _belonging(each, judgement))]
    return stages.replace(presence=logistic(presence), belonging=logistic(belonging))


def _presence(example: Example, judgement: Judgement, say: float) -> Observed:
    """Of the columns that are left empty. Only a declared table's labels say which are truly absent."""
    filled = list(example.verdicts(judgement).pairs)
    is_empty, is_left = np.ones(len(example.case.targets), dtype=bool), np.ones(len(example.case.sources), dtype=bool)
    is_empty[[column for _, column in filled]] = False
    is_left[[row for row, _ in filled]] = False
    is_present = example.right[is_left].any(axis=0)
    return Observed(judgement.presence_features(filled), is_present, is_empty & is_left.any(), say)


def _belonging(example: Example, judgement: Judgement) -> Observed | None:
    """Only a file with a fair share of matches is ever in question."""
    confidences = example.verdicts(judgement).confidences
    if len(confidences) < min(example.right.shape) / 4:
        return None
    features = {name: np.array([value]) for name, value in judgement.belonging_features(confidences).items()}
    is_related = not example.case.unrelated
    return Observed(features, np.array([is_related]), np.array([True]), 1 if is_related else 5)


def _share(right: Sequence[bool]) -> float:
    return min(0.99, round((sum(right) + 1) / (len(right) + 2), 2))


def left_out(examples: Sequence[Example]) -> Counter[str]:
    """Scores each family with weights that were fitted without it."""
    families, counts = sorted({each.case.family for each in examples}), Counter[str]()
    for fold in (families[start::FOLDS] for start in range(FOLDS)):
        stages = fit_stages([each for each in examples if each.case.family not in fold])
        for each in (each for each in examples if each.case.family in fold and not each.case.is_altered):
            judgement = Judgement(each.comparison, each.recognised, stages)
            counts += tally(each.case, each.verdicts(judgement).match(BELONGS_SHARE))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--leave-out", action="store_true", help="write nothing, and score families left out in turn")
    options = parser.parse_args()
    cases, model = fitting_cases(*options.folders), Embedder(DEFAULT_MODEL)
    examples = [example_of(case, model) for case in cases]
    if options.leave_out:
        print(figures("left out", left_out(examples)))
        return
    fitted = fit(examples, [example_of(case, None) for case in cases])
    WEIGHTS_FILE.write_text(fitted.model_dump_json(indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {WEIGHTS_FILE}")


if __name__ == "__main__":
    main()

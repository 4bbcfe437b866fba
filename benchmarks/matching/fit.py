"""Fits the matcher's weights to folders of cases, and writes them into the package.

python benchmarks/matching/fit.py CASES...
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cases import Case, read_cases
from sklearn.linear_model import LogisticRegression

from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.matching.comparison import Comparison
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.features import Features, sides_of
from event_pipeline.matching.recognition import recognise
from event_pipeline.matching.scorer import WEIGHTS_FILE, Linear, Stages, Weights
from event_pipeline.schema.sketch import Sketch, spread

NAME_FEATURES = {"words_shared", "words_contained", "opposed", "meaning"}
SMALL_FILE = 10
LOOSENESS = 1.0  # scikit-learn's C
_UNFITTED = Linear(bias=0, weights={})
_NO_STAGES = Stages(pair=_UNFITTED, names_only=_UNFITTED, choice=_UNFITTED, most_in_conflict=1)
_NO_WEIGHTS = Weights(with_embeddings=_NO_STAGES, without_embeddings=_NO_STAGES, identical=1, identical_in_doubt=1)


@dataclass(frozen=True)
class Example:
    case: Case
    with_embeddings: Comparison
    without_embeddings: Comparison
    recognised: list[ColumnMatch]
    open_pairs: Matrix
    right: Matrix
    scored: Matrix  # false for ambiguous pairs


@dataclass(frozen=True)
class Observed:
    family: str
    features: Features
    right: Matrix
    scored: Matrix


def examples_of(cases: Sequence[Case], embedder: Embedder) -> list[Example]:
    """Each case as it is, and cut to a few rows, since partners send small files too."""
    return [_example(version, embedder) for case in cases for version in (case, _cut_short(case))]


def fit(examples: Sequence[Example]) -> Weights:
    related = [example for example in examples if not example.case.unrelated]
    return Weights(
        with_embeddings=_stages(related, [example.with_embeddings for example in related]),
        without_embeddings=_stages(related, [example.without_embeddings for example in related]),
        identical=_share_right(related, "map"),
        identical_in_doubt=_share_right(related, "ask"),
    )


def _cut_short(case: Case) -> Case:
    def cut(sketch: Sketch) -> Sketch:
        return sketch.replace(values=tuple(spread(sketch.values, SMALL_FILE)))

    return replace(
        case,
        sources=[replace(source, sketch=cut(source.sketch)) for source in case.sources],
        targets=[replace(target, sketch=cut(target.sketch)) for target in case.targets],
    )


def _example(case: Case, embedder: Embedder) -> Example:
    right = [[case.matches.get(s.header) == t.name for t in case.targets] for s in case.sources]
    scored = [[(s.header, t.name) not in case.ambiguous for t in case.targets] for s in case.sources]
    sides = sides_of(case.sources, case.targets)
    found, open_pairs = recognise(case.sources, case.targets, *sides, {}, _NO_WEIGHTS)
    comparisons = Comparison(*sides, embedder), Comparison(*sides, None)
    return Example(case, *comparisons, list(found.values()), open_pairs, np.array(right), np.array(scored))


def _share_right(examples: Sequence[Example], decision: str) -> float:
    right = [e.case.matches.get(m.source) == m.target for e in examples for m in e.recognised if m.decision == decision]
    return _smoothed(right)


def _smoothed(right: Sequence[bool]) -> float:
    return min(0.99, round((sum(right) + 1) / (len(right) + 2), 2))


def _stages(examples: Sequence[Example], comparisons: Sequence[Comparison]) -> Stages:
    both = list(zip(examples, comparisons, strict=True))
    pairs = [Observed(e.case.family, c.features, e.right, e.scored & c.have_values) for e, c in both]
    names = list(pairs[0].features)
    stages = _NO_STAGES.replace(
        # With values at hand, the header-and-values embedding already says what the header's own does.
        pair=_logistic(pairs, [name for name in names if name != "meaning"]),
        names_only=_logistic(pairs, [name for name in names if name in NAME_FEATURES]),
    )
    # The confidence is fitted only on the pairs that it is used for: equal names would make it far too bold.
    chosen = []
    for example, comparison in both:
        found = comparison.candidates(stages, example.open_pairs)
        places = [choice.row for choice in found.choices], [choice.column for choice in found.choices]
        chosen.append(Observed(example.case.family, found.features, example.right[places], example.scored[places]))
    choice = _logistic(chosen, list(chosen[0].features))
    conflicts = [
        bool(right)
        for o in chosen
        for right in o.right[o.scored & (o.features["names_conflict"] > 0) & (choice.log_odds(o.features) > 0)]
    ]
    return stages.replace(choice=choice, most_in_conflict=_smoothed(conflicts))


def _logistic(observed: Sequence[Observed], names: list[str]) -> Linear:
    """Large families are weighted down, so that no one subject sets the weights."""
    sizes: Counter[str] = Counter()
    for each in observed:
        sizes[each.family] += int(each.scored.sum())
    inputs = np.concatenate([np.stack([o.features[name][o.scored] for name in names], axis=1) for o in observed])
    labels = np.concatenate([o.right[o.scored] for o in observed])
    say = np.concatenate([np.full(o.scored.sum(), max(1, sizes[o.family]) ** -0.5) for o in observed])
    model = LogisticRegression(C=LOOSENESS, max_iter=1000).fit(inputs, labels, sample_weight=say / say.mean())
    weights = {name: round(float(weight), 3) for name, weight in zip(names, model.coef_[0], strict=True)}
    return Linear(bias=round(float(model.intercept_[0]), 3), weights=weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    fitted = fit(examples_of(read_cases(*parser.parse_args().cases), Embedder(DEFAULT_MODEL)))
    WEIGHTS_FILE.write_text(fitted.model_dump_json(indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {WEIGHTS_FILE}")

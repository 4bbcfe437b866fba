"""Fits the matcher's weights to a folder of cases, and writes them into the package.

python benchmarks/matching/fit.py CASES
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cases import Case, read_cases
from sklearn.linear_model import LogisticRegression

from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.features import Features, measure, sides_of
from event_pipeline.matching.scoring import WEIGHTS_FILE, Linear, Stages, Weights, assign, choice_features
from event_pipeline.schema.sketch import Sketch, spread

NAME_FEATURES = {"words_shared", "words_contained", "opposed", "meaning"}
EMBEDDING_FEATURES = {"meaning", "meaning_with_values"}
SMALL_FILE = 10
LOOSENESS = 1.0  # scikit-learn's C


@dataclass(frozen=True)
class Example:
    family: str
    features: Features
    right: Matrix
    scored: Matrix  # false for ambiguous pairs, and where a side has no values


def examples_of(cases: Sequence[Case], embedder: Embedder) -> list[Example]:
    """Each case as it is, and cut to a few rows, since partners send small files too."""
    return [_example(version, embedder) for case in cases for version in (case, _cut_short(case))]


def fit(examples: Sequence[Example]) -> Weights:
    names = list(examples[0].features)
    return Weights(
        with_embeddings=_stages(examples, names),
        without_embeddings=_stages(examples, [name for name in names if name not in EMBEDDING_FEATURES]),
    )


def _cut_short(case: Case) -> Case:
    def cut(sketch: Sketch) -> Sketch:
        return sketch.but(values=tuple(spread(sketch.values, SMALL_FILE)))

    return replace(
        case,
        sources=[replace(source, sketch=cut(source.sketch)) for source in case.sources],
        targets=[replace(target, sketch=cut(target.sketch)) for target in case.targets],
    )


def _example(case: Case, embedder: Embedder) -> Example:
    right = [[case.matches.get(s.header) == t.name for t in case.targets] for s in case.sources]
    scored = [
        [bool(s.sketch.values and t.sketch.values) and (s.header, t.name) not in case.ambiguous for t in case.targets]
        for s in case.sources
    ]
    features = measure(*sides_of(case.sources, case.targets), embedder)
    return Example(case.family, features, np.array(right), np.array(scored))


def _stages(examples: Sequence[Example], names: list[str]) -> Stages:
    # With values at hand, the header-and-values embedding already says what the header's own does.
    pair = _logistic(examples, [name for name in names if name != "meaning"])
    chosen = []
    for example in examples:
        scores = pair.log_odds(example.features)
        choices = assign(scores)
        places = ([choice.row for choice in choices], [choice.column for choice in choices])
        features = choice_features(choices, scores)
        chosen.append(Example(example.family, features, example.right[places], example.scored[places]))
    return Stages(
        pair=pair,
        names_only=_logistic(examples, [name for name in names if name in NAME_FEATURES]),
        choice=_logistic(chosen, list(chosen[0].features)),
    )


def _logistic(examples: Sequence[Example], names: list[str]) -> Linear:
    """Large families are weighted down, so that no one subject sets the weights."""
    sizes = Counter(example.family for example in examples)
    inputs = np.concatenate([np.stack([e.features[name][e.scored] for name in names], axis=1) for e in examples])
    labels = np.concatenate([e.right[e.scored] for e in examples])
    say = np.concatenate([np.full(e.scored.sum(), sizes[e.family] ** -0.5) for e in examples])
    model = LogisticRegression(C=LOOSENESS, max_iter=1000).fit(inputs, labels, sample_weight=say / say.mean())
    weights = {name: round(float(weight), 3) for name, weight in zip(names, model.coef_[0], strict=True)}
    return Linear(bias=round(float(model.intercept_[0]), 3), weights=weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    fitted = fit(examples_of(read_cases(parser.parse_args().cases), Embedder(DEFAULT_MODEL)))
    WEIGHTS_FILE.write_text(fitted.model_dump_json(indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {WEIGHTS_FILE}")

"""Scores `match` with a language model: loopback ones that know the labels, or a real one.

python benchmarks/matching/llm.py CASES... [--model PROVIDER:NAME [--base-url URL]] [--seeds N] [--mistakes]
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cases import Case, read_cases
from labelled_model import LabelledModel
from score import figures, tally

from event_pipeline import Home
from event_pipeline.settings import SETTINGS_FILE

WRONG_SHARE = 0.1


@contextmanager
def home_with(llm: dict[str, Any] | None) -> Iterator[Home]:
    """A new one, so that no answer comes from a cache."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / SETTINGS_FILE).write_text(json.dumps({"llm": llm} if llm else {}), encoding="utf-8")
        with Home(folder) as home:
            yield home


def scored(
    cases: Sequence[Case], llm: dict[str, Any] | None, mistakes: bool, model: LabelledModel | None = None
) -> Counter[str]:
    counts = Counter[str]()
    with home_with(llm) as home:
        for case in cases:
            if model:
                model.turn_to(case)
            match = home.match(*case.files)
            if failure := next((note for note in match.notes if llm and llm["model"] in note), None):
                raise SystemExit(f"{case.name}: {failure}")
            counts += tally(case, match)
            for column in match.columns if mistakes and not case.unrelated else ():
                truth, is_sure = case.matches.get(column.source), column.decision == "map"
                if column.target != truth or (truth and not is_sure):
                    print(f"{case.name}: {column.source}: {column.decision} {column.target}, is {truth}.", end=" ")
                    print(*column.evidence[-1:])
    return counts


def with_errors(cases: Sequence[Case], seeds: int, is_stubborn: bool, mistakes: bool) -> None:
    counts, answers = Counter[str](), Counter[str]()
    for seed in range(seeds):
        with LabelledModel(WRONG_SHARE, seed, is_stubborn) as model:
            counts += scored(cases, model.settings, mistakes, model)
            answers += model.answers
    errors = f"{answers['wrong']} of {answers['headers']} headers wrong, {answers['wrong_pairs']} with a column"
    print(figures(f"{'Repeats its errors' if is_stubborn else 'Errs afresh'} ({errors})", counts), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--model", help="a real model, as `llm.model` names it; its key comes from the environment")
    parser.add_argument("--base-url", help="as `llm.base_url`")
    parser.add_argument("--seeds", type=int, default=2, help="how many runs to add up for each model that errs")
    parser.add_argument("--mistakes", action="store_true", help="list each match that is wrong, missed or unsure")
    options = parser.parse_args()
    cases = read_cases(*options.cases)
    print("| Model | F1 | Right, of unasked | True matches unasked | Unrelated turned away | Related let in |")
    print("|---|---|---|---|---|---|")
    print(figures("None", scored(cases, None, mistakes=False)), flush=True)
    if options.model:
        llm = {"model": options.model, "base_url": options.base_url}
        print(figures(options.model, scored(cases, llm, options.mistakes)))
        return
    with LabelledModel() as model:
        print(figures("Always right", scored(cases, model.settings, options.mistakes, model)), flush=True)
    for is_stubborn in (False, True) if options.seeds else ():
        with_errors(cases, options.seeds, is_stubborn, options.mistakes)


if __name__ == "__main__":
    main()

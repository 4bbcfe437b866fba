"""What the matcher is measured against: exact names, and Valentine's Coma."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cases import Case

from event_pipeline.matching.columns import ColumnMatch, Match
from event_pipeline.matching.names import spelling

BELONGS_SHARE = 0.6
SURE_PRECISION = 0.99


def exact_names(case: Case) -> Match:
    names = {spelling(target.name): target.name for target in case.targets}
    pairs = [(s.header, names[spelling(s.header)], 1.0) for s in case.sources if spelling(s.header) in names]
    return _as_match(case, pairs, 0, 0)


def coma(cases: Sequence[Case], python: str) -> list[Match]:
    """Coma gives only scores, so it gets the two thresholds that suit these very cases best."""
    files = json.dumps([list(map(str, case.files)) for case in cases])
    script = Path(__file__).with_name("coma_scores.py")
    done = subprocess.run([python, script], input=files, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"Coma did not run. {python} needs valentine, and NLTK's stopwords.")
    found = json.loads(done.stdout)
    scored = [
        (score, case.matches.get(source) == target)
        for case, pairs in zip(cases, found, strict=True)
        for source, target, score in pairs
        if not case.unrelated and (source, target) not in case.ambiguous
    ]
    true = sum(len(case.matches) for case in cases)
    above = {least: [right for score, right in scored if score >= least] for least, _ in scored}
    suggest_from = max(above, key=lambda least: sum(above[least]) / (len(above[least]) + true), default=0)
    sure_from = min(
        (least for least, rights in above.items() if sum(rights) >= SURE_PRECISION * len(rights)), default=2
    )
    return [_as_match(case, pairs, suggest_from, sure_from) for case, pairs in zip(cases, found, strict=True)]


def _as_match(case: Case, pairs: Sequence[tuple[str, str, float]], suggest_from: float, sure_from: float) -> Match:
    columns = tuple(
        ColumnMatch(source=source, decision="map" if score >= sure_from else "ask", target=target, confidence=score)
        for source, target, score in pairs
        if score >= suggest_from
    )
    share = len(columns) / min(len(case.sources), len(case.targets))
    return Match(
        columns=columns, related=share >= BELONGS_SHARE, share=share, coverage=len(columns) / len(case.targets)
    )

"""Runs Coma on a JSON list of [target, source] paths. It needs only valentine, so it can have its own environment."""

import json
import sys

import pandas as pd
from valentine import valentine_match
from valentine.algorithms import Coma


def scores(target: str, source: str) -> list[tuple[str, str, float]]:
    found = valentine_match([pd.read_csv(source), pd.read_csv(target)], Coma(use_instances=True))
    return [(pair.source_column, pair.target_column, score) for pair, score in found.one_to_one_greedy(0).items()]


if __name__ == "__main__":
    json.dump([scores(*files) for files in json.load(sys.stdin)], sys.stdout)

"""Finds the request behind a repair's plan."""

from importlib import import_module

from event_pipeline.core.repair.work import Request
from event_pipeline.plans.plan import Plan

_KINDS = {
    "declare": ("declare", "Declare"),
    "remap": ("remap", "Remap"),
    "rollback": ("rollback", "Rollback"),
    "rename": ("columns", "Rename"),
    "merge": ("columns", "Merge"),
    "retire": ("columns", "Retire"),
    "unload": ("unload", "Unload"),
    "replay": ("replay", "Replay"),
    "forget": ("forget.request", "Forget"),
    "enrich": ("enriched_columns", "Enrich"),
    "import": ("mapping_import", "Import"),
}


def request_of(plan: Plan) -> Request:
    assert plan.repair
    module, name = _KINDS[plan.repair.kind]
    kind: type[Request] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind.model_validate(plan.repair.request)

"""The part of `Home` that shows plans and decides on them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from event_pipeline.api.arguments import Pairs, Texts
from event_pipeline.api.edits import New, Rows, edits_of, reading_of
from event_pipeline.api.loads import Loads
from event_pipeline.api.plans import Approval, Plan, plan_of, read_plan
from event_pipeline.core.views.plans import PlanView, pending_plans, plan_view
from event_pipeline.errors import PipelineError, UsageError
from event_pipeline.ledger import tombstones
from event_pipeline.plans.edits import Edits, check_answers

if TYPE_CHECKING:
    from event_pipeline.core.approve.decisions import Decided
    from event_pipeline.core.views.receipts import Receipt


class Decisions(Loads):
    def plans(self) -> list[Plan]:
        """The plans that wait for a decision, the longest wait first.

        It changes nothing. Where many wait, some may have the status `outdated`: `plan` brings one up to date.
        """
        return [plan_of(view) for view in pending_plans(self.pipeline_to_read.ledger, self.pipeline_to_read.settings)]

    def plan(self, plan: Plan | str) -> Plan:
        """A plan as it stands now. Here and elsewhere, give a plan, its id, or four or more of its first characters.

        If files still wait on an outdated plan, they are planned again, and the plan that they then wait on is
        returned. Those that earlier decisions have left nothing to ask are loaded.
        """
        pipeline = self.pipeline_to_read
        view = plan_view(pipeline.ledger, pipeline.settings, _id_of(plan))
        if not view.is_outdated or pipeline.moved_notice:
            return plan_of(view)
        from event_pipeline.core.approve.decisions import Decided
        from event_pipeline.core.approve.renewals import renew

        renewal = renew(pipeline, [view.id])
        current = renewal.waits_on.get(view.id, view.id)
        if renewal.freed:
            self.carry_out(Decided.of(view.id, renewal.freed))
        return read_plan(pipeline.ledger, pipeline.settings, current)

    def preview(
        self,
        plan: Plan | str,
        *,
        map: Pairs = (),
        new: New = (),
        skip: Texts = (),
        types: Pairs = (),
        transforms: Pairs = (),
        answers: Pairs = (),
        table: str | None = None,
        header_row: int | str | None = None,
        leave_out: Rows = (),
        separator: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        null_words: Texts = (),
        keep_rows: bool = False,
    ) -> Plan | None:
        """The plan that `approve` would apply with these edits, or None if they make the file a duplicate."""
        from event_pipeline.core.approve import decisions

        reading = reading_of(header_row, leave_out, separator, encoding, sheet, null_words, keep_rows)
        [(view, edits)] = self._with_edits([plan], map, new, skip, types, transforms, answers, table, reading)
        check_answers(view.plan, edits)
        if not (edited := decisions.preview(self.pipeline, view.id, edits)):
            return None
        return plan_of(PlanView(edited.id, edited, "proposed", view.created_at, view.waiting, [], None, self.settings))

    def approve(
        self,
        plan: Plan | str | Iterable[Plan | str],
        *,
        map: Pairs = (),
        new: New = (),
        skip: Texts = (),
        types: Pairs = (),
        transforms: Pairs = (),
        answers: Pairs = (),
        table: str | None = None,
        header_row: int | str | None = None,
        leave_out: Rows = (),
        separator: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        null_words: Texts = (),
        keep_rows: bool = False,
        by: str | None = None,
    ) -> Approval:
        """Approve a plan and load its files, or apply its repair. What is not edited is taken as suggested.

        `map`, `types` and `transforms` are dicts by header, such as {"Cost": "price"}, {"Zip": "text"} and
        {"Cost": "divide 100"}. `new` lists headers, or gives each a column's name. `answers` goes by question id.
        `table` sends the files elsewhere. The arguments from `header_row` on say how the files are read.
        An edit that raises a further question leaves the files held, and their receipts name the new plan.

        Given a list of plans, it approves all or none, each with a decision of its own. An edit then applies to every
        plan that has its header or question.
        """
        from event_pipeline.core.approve import decisions, several

        by = self._decider(by)
        reading = reading_of(header_row, leave_out, separator, encoding, sheet, null_words, keep_rows)
        plans = [plan] if isinstance(plan, Plan | str) else list(plan)
        if not plans:
            return Approval()
        edited = self._with_edits(plans, map, new, skip, types, transforms, answers, table, reading)
        if len(edited) > 1:
            by_plan = {view.id: edits for view, edits in edited}
            return self.carry_out(several.approve_several(self.pipeline, by_plan, by))
        [(view, edits)] = edited
        if view.plan.repair and view.status == "approved":  # it was cut short, so finish it
            return self.carry_out(decisions.Decided(view.id, [], [], is_repair=True))
        return self.carry_out(decisions.approve(self.pipeline, view.id, edits, by))

    def reject(self, plan: Plan | str, reason: str, *, by: str | None = None) -> list[Receipt]:
        """Turn away the files that wait on a plan, or drop a repair. The reason goes on each receipt."""
        from event_pipeline.core.approve import decisions

        by = self._decider(by)
        return self._load(decisions.reject(self.pipeline, _id_of(plan), reason, by))

    def _with_edits(self, plans: list[Plan | str], *edits: Any) -> list[tuple[PlanView, Edits]]:
        named = (plan_view(self.pipeline.ledger, self.pipeline.settings, _id_of(plan)) for plan in plans)
        views = list({view.id: view for view in named}.values())
        return list(zip(views, edits_of([view.plan for view in views], *edits), strict=True))

    def carry_out(self, decided: Decided) -> Approval:
        """The second half of `approve`, for a front that records a decision at once and loads in the background."""
        with self.around_work():
            receipts = self._load(decided)
            if not decided.is_repair:
                return Approval(receipts)
            repair = read_plan(self.pipeline.ledger, self.pipeline.settings, decided.plan_id)
            try:
                return Approval(receipts, repair, runs_remain=not self._erase_runs())
            except PipelineError as error:
                if (repair.kind, repair.status) == ("forget", "applied"):
                    raise PipelineError(f"Applied plan {repair.id}. It {repair.summary}.\n{error}") from None
                # The runs are an earlier plan's, and no fault of this one.
                return Approval(receipts, repair, runs_remain=True)

    def _load(self, decided: Decided) -> list[Receipt]:
        from event_pipeline.core.ingest import carry_out

        return carry_out(self.pipeline, decided, self._runner.run_batch)

    def _erase_runs(self) -> bool:
        """Whether no run of a forgotten partner is left to erase."""

        def is_done() -> bool:
            with self.pipeline.ledger.read() as db:
                return not tombstones.batches_to_erase(db)

        if not is_done():
            self._runner.erase_runs(self.pipeline)
        return is_done()


def _id_of(plan: Plan | str) -> str:
    if isinstance(plan, Plan) and plan.status == "proposed":
        raise UsageError(
            "This plan is only a preview, and is not stored. Pass the original plan with the same edits, as in "
            "`approve(plan, **edits)`. After `dry_run`, ingest the file first."
        )
    return plan.id if isinstance(plan, Plan) else plan

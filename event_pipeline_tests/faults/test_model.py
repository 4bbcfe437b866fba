"""Random histories against `Model`. FAULT_EXAMPLES=100 hunts for longer."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from event_pipeline.ledger import files
from event_pipeline.ledger.files import State
from event_pipeline.workflow import verifying
from event_pipeline.workflow.repairs.rolling_back import Rollback
from event_pipeline.workflow.repairs.unloading import Unload
from event_pipeline_tests.faults.boundaries import at_boundary
from event_pipeline_tests.faults.model import Delivery, Model
from event_pipeline_tests.faults.processes import KILLED, die, disconnect, exit_code, start
from event_pipeline_tests.homes import TABLE, Home

crashes = st.none() | st.integers(0, 14)
picks = st.integers(0, 7)
EXTRAS = {"": "", ",courier": ",Swift", ",paid": ",true"}


class History(RuleBasedStateMachine):
    def __init__(self, mode, folder):
        super().__init__()
        self.home, self.model, self.sent = Home(Path(tempfile.mkdtemp(dir=folder))), Model(mode), []
        self.home.configure(tables={TABLE: {"mode": mode, "key": ["ref"] if mode == "upsert" else []}})

    def teardown(self):
        disconnect(self.home)
        shutil.rmtree(self.home.path.parent)

    @initialize()
    def create(self):
        self.drop("acme", {0, 1, 2}, "", None)
        self.approve(0, None)

    @rule(
        partner=st.sampled_from(["acme", "beta"]),
        keys=st.sets(st.integers(0, 5), min_size=3, max_size=4),
        extra=st.sampled_from(list(EXTRAS)),
        crash=crashes,
    )
    def drop(self, partner, keys, extra, crash):
        number = len(self.sent)
        rows = {f"K{key}": 100 + number for key in sorted(keys)}
        lines = "".join(f"{key},{amount},fragile{EXTRAS[extra]}\n" for key, amount in rows.items())
        self._deliver(partner, f"{number}.csv", f"ref,amount,note{extra}\n{lines}", rows, crash)

    @rule(pick=picks, crash=crashes)
    def resend(self, pick, crash):
        old = chosen(self.sent, pick)
        if sum(each.name == old.name for each in self.sent) == 1:
            self._deliver(old.partner, f"{len(self.sent)}.csv", old.text, old.rows, crash)

    @precondition(lambda self: self.model.mode == "auto" and self.model.standing)
    @rule(pick=picks, crash=crashes)
    def correct(self, pick, crash):
        name = chosen(self.model.standing, pick).name
        old = [each for each in self.sent if each.name == name][-1]
        if sum(each.text == old.text for each in self.sent) == 1:
            last, key = list(old.rows)[-1], f"K{10 + len(self.sent)}"
            line = old.text.splitlines()[-1].replace(last, key, 1)
            self._deliver(old.partner, name, f"{old.text}{line}\n", old.rows | {key: old.rows[last]}, crash)

    @precondition(lambda self: self.model.waiting)
    @rule(pick=picks, crash=crashes)
    def approve(self, pick, crash):
        plan_id = self._records()[chosen(self.model.waiting, pick).arrival].plan_id
        answers = [
            f"{question.id}={next(o for o in ('load', 'replace_once', *question.options) if o in question.options)}"
            for question in self.home.plan(plan_id).open_questions
        ]
        self._decide(plan_id, lambda: self.home.approve(plan_id, answers=answers), crash)

    @precondition(lambda self: self.model.waiting)
    @rule(pick=picks, crash=crashes)
    def reject(self, pick, crash):
        records = self._records()
        plan_id = records[chosen(self.model.waiting, pick).arrival].plan_id
        self.model.waiting = [each for each in self.model.waiting if records[each.arrival].plan_id != plan_id]
        self._decide(plan_id, lambda: self.home.reject(plan_id), crash)

    @precondition(lambda self: self.model.standing)
    @rule(pick=picks, crash=crashes)
    def remap(self, pick, crash):
        partner = chosen(self.model.standing, pick).partner
        edit = {"maps": ["note=note"]} if partner in self.model.skipping else {"skips": ["note"]}
        self.model.skipping ^= {partner}
        self._repair(self.home.remap(partner, **edit), crash)

    @precondition(lambda self: self.model.standing)
    @rule(pick=picks, crash=crashes)
    def unload(self, pick, crash):
        delivery = chosen(self.model.standing, pick)
        self.model.unload(delivery)
        self._repair(Unload(file_ids=(delivery.arrival,)), crash)

    @precondition(lambda self: len(self.model.versions) > 1)
    @rule(pick=picks, crash=crashes)
    def roll_back(self, pick, crash):
        version = chosen(sorted(self.model.versions)[:-1], pick)
        self.model.roll_back(version)
        self._repair(Rollback(version=version), crash)

    def _deliver(self, partner, name, text, rows, crash):
        self.sent.append(Delivery(len(self.sent) + 1, partner, name, text, rows))
        self.model.waiting.append(self.sent[-1])
        self.home.write(f"{partner}/{name}", text)
        self._crash(self._ordinary_run, crash)
        self._settle()

    def _repair(self, request, crash):
        plan_id = self.home.propose(request)
        self._decide(plan_id, lambda: self.home.approve(plan_id), crash)

    def _decide(self, plan_id, action, crash):
        self._crash(action, crash)
        if plan_id in self.home.pending():
            action()
        self._settle()

    def _crash(self, action, number):
        def doomed():
            with at_boundary(number, die):
                action()

        assert number is None or exit_code(start(self.home, doomed)) in (0, KILLED)

    def _ordinary_run(self):
        self.home.ingest(self.home.drop, partner=None)

    def _records(self):
        with self.home.pipeline.ledger.read() as db:
            return {file.id: file for file in files.find(db)}

    def _settle(self):
        self._ordinary_run()
        records, model = self._records(), self.model
        assert len(records) == len(self.sent)
        assert not [file for file in records.values() if file.state in (*files.IN_MOTION, State.FAILED)]
        moved = [each for each in model.waiting if records[each.arrival].state is not State.HELD]
        model.waiting = [each for each in model.waiting if each not in moved]
        # Which of two copies is loaded and which is the duplicate is not promised.
        for delivery in sorted(moved, key=lambda each: (records[each.arrival].state != "loaded", each.arrival)):
            model.admit(delivery)
        if version := self.home.pipeline.table_state(TABLE).version:
            model.remember(version)
        rows = [(row["_partner"], row["ref"], row["amount"], row["note"] is None) for row in self.home.rows()]
        assert sorted(rows) == model.rows(), [(file.id, file.state, file.reason) for file in records.values()]
        assert verifying.verify(self.home.pipeline).findings == []


def chosen(options, pick):
    return options[pick % len(options)]


@pytest.mark.parametrize("mode", ["auto", "snapshot", "upsert"])
def test_any_history_leaves_the_rows_that_the_model_predicts(tmp_path, mode):
    limits = settings(
        max_examples=int(os.environ.get("FAULT_EXAMPLES", "2")),
        stateful_step_count=12,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(mode, tmp_path), settings=limits)

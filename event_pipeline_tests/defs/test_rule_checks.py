"""A declared table's rules as checks on its asset, and its plans in Dagster."""

from pathlib import Path

import dagster as dg
import pytest

from event_pipeline import EventPipelineComponent
from event_pipeline.core.views.feeds import lineage
from event_pipeline.defs.erasure import erase_runs
from event_pipeline.defs.names import Names
from event_pipeline_tests.core.declared.payments import INTENT, TABLE, declare, load, payment, payments, write_intent
from event_pipeline_tests.defs.deployments import check, linked_form, plan_page
from event_pipeline_tests.defs.test_component import Host, hosting
from event_pipeline_tests.defs.test_project import contents
from event_pipeline_tests.defs.test_screen import batch_of

CHECKS = {"paid_on_required", "amount_required", "amount_range", "kind_values", "reference_pattern"}


class Prefixed(Host):
    def __init__(self, home, folder):
        super().__init__(home, folder)
        self.names = Names(is_hosted=True, prefix="uk")

    @property
    def defs(self):
        return hosting(EventPipelineComponent(home=self.home.path, prefix="uk"))


@pytest.fixture(params=["standalone", "hosted"])
def either(request, home, dagster, tmp_path):
    if request.param == "standalone":
        yield dagster
    else:
        host = Prefixed(home, tmp_path / "their instance")
        yield host
        host.instance.dispose()


def keys(dagster):
    return {
        key
        for key in dagster.defs.resolve_asset_graph().asset_check_keys
        if key.asset_key == dagster.names.table(TABLE)
    }


def history(dagster, name):
    key = dg.AssetCheckKey(dagster.names.table(TABLE), name)
    records = dagster.instance.event_log_storage.get_asset_check_execution_history(key, 50)
    return [record.event.dagster_event.event_specific_data for record in records]


def by_partner(dagster, name):
    entry = history(dagster, name)[0].metadata.get("quarantined rows by partner")
    return entry.value.splitlines()[2:] if entry else []


def too_large(start, count):
    return payments(range(start, start + 60), *(payment(start + 60 + n, amount="4321.00") for n in range(count)))


def run_by_hand(dagster, chosen):
    job = dagster.defs.resolve_implicit_global_asset_job_def()
    return job.get_subset(asset_selection=set(), asset_check_selection=chosen).execute_in_process(
        instance=dagster.instance
    )


def stored(dagster):
    return b"".join(path.read_bytes() for path in Path(dagster.instance.root_directory).rglob("*") if path.is_file())


def test_a_load_evaluates_each_rule_and_a_broken_one_only_warns(home, dagster):
    declare(home)
    load(home, "a.csv", too_large(0, 1))
    assert dagster.launch(batch_of(dagster, {"b.csv": too_large(100, 2)}, TABLE)).success
    assert {key.name for key in keys(dagster)} == CHECKS
    assert {name for name in CHECKS if not history(dagster, name)[0].passed} == {"amount_range"}
    assert by_partner(dagster, "amount_range") == ["| acme | 2 |", "| leeds | 1 |"]
    [result] = history(dagster, "amount_range")
    [latest] = dagster.instance.fetch_materializations(dagster.names.table(TABLE), limit=1).records
    assert (result.severity.value, result.blocking) == ("WARN", False)
    assert result.target_materialization_data.storage_id == latest.storage_id
    dagster.tick("report_commits")
    assert len(history(dagster, "amount_range")) == 1 and b"4321.00" not in stored(dagster)


def test_checks_follow_a_rename_a_new_declaration_and_an_unload(home, dagster):
    declare(home)
    first = load(home, "a.csv", too_large(0, 1))
    load(home, "b.csv", too_large(100, 2), "york")
    shown = lineage(home.pipeline.ledger, home.pipeline.settings)
    home.approve(home.rename(TABLE, "amount", "net"))
    assert lineage(home.pipeline.ledger, home.pipeline.settings) != shown, "`up` reloads when this changes"
    assert {key.name for key in keys(dagster)} == {name.replace("amount", "net") for name in CHECKS}
    home.approve(home.unload(first))
    dagster.tick("report_commits")
    assert by_partner(dagster, "net_range") == ["| york | 2 |"]

    write_intent(
        home, INTENT.replace("amount:", "net:").replace("to 1000", "to 5000").replace("  Pattern: R[0-9]+\n", "")
    )
    assert dagster.review(
        {"ops": {"decide": {"config": {"plan": home.declare(TABLE).id, "decision": "approve"}}}}
    ).success
    dagster.tick("report_commits")
    assert history(dagster, "net_range")[0].passed and "reference_pattern" not in {key.name for key in keys(dagster)}


def test_a_table_is_declared_from_the_launchpad_and_defining_its_checks_writes_nothing(home, either):
    write_intent(home, INTENT)
    assert either.review(
        {"ops": {"decide": {"config": {"plan": home.declare(TABLE).id, "decision": "approve"}}}}
    ).success
    either.tick("report_commits")
    assert all(history(either, name)[0].passed for name in CHECKS)
    home.pipeline.close()
    before = contents(home.path)
    dg.Definitions.validate_loadable(either.defs)
    assert {key.name for key in keys(either)} == CHECKS and contents(home.path) == before


def test_forget_leaves_no_name_in_any_result(home, either):
    declare(home)
    load(home, "a.csv", too_large(0, 1))
    load(home, "b.csv", too_large(100, 2), "quennell")
    either.tick("report_commits")
    by_hand = run_by_hand(either, {key for key in keys(either) if key.name == "amount_range"})
    assert by_hand.success and not check(by_hand, "amount_range").passed and b"quennell" in stored(either)

    home.approve(home.forget("quennell"))
    erase_runs(
        home.pipeline.ledger,
        home.pipeline.settings,
        (either.instance, either.names) if either.names.is_hosted else None,
    )
    assert b"quennell" not in stored(either)
    assert by_partner(either, "amount_range") == ["| leeds | 1 |"]


def test_a_plan_shows_other_headers_and_unfilled_fields_and_a_load_counts_filtered_rows(home, dagster):
    declare(home)
    text = "paid_on,amount,Zq\n2025-03-14,1.00,in\n2025-03-15,2.00,out\n"
    waiting = dagster.launch(batch_of(dagster, {"a.csv": text}, TABLE))
    assert "| Zq | (no field) |  | other |" in plan_page(waiting)
    assert "Nothing fills: payer, supplier, kind, reference." in plan_page(waiting)
    assert dagster.review(linked_form(waiting), transforms=["Zq: keep in"], map=["Zq=_other"]).success
    [loaded] = dagster.run_due()
    reconciled, shown = check(loaded, "reconciled"), dagster.latest("inbox", "iceberg_table")
    assert reconciled.passed and reconciled.metadata["filtered"].value == shown["filtered rows"] == 1
    assert "| Filtered |" in shown["receipts"]

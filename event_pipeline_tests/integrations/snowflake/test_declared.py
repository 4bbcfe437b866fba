from event_pipeline.integrations.snowflake.planned import planned_ddl
from event_pipeline_tests.core.declared.payments import INTENT, TABLE, load, write_intent
from event_pipeline_tests.core.declared.stages import OTHER, RESHAPED, stages, wide
from event_pipeline_tests.integrations.snowflake.copies import copied_rows, synced


def test_a_copy_follows_a_declared_table_without_being_copied_afresh(copying, fake_snowflake):
    fake_snowflake.copy_tables(copying, TABLE)
    assert [synced(copying, TABLE).how for _ in stages(copying)] == ["copied", *["merged"] * 4]
    assert copied_rows(copying, TABLE)[0]["_other"] == OTHER


def test_a_declaration_shows_the_statements_that_the_sync_then_runs(copying, fake_snowflake):
    fake_snowflake.copy_tables(copying, TABLE)

    def declared(intent):
        write_intent(copying, intent)
        plan = copying.declare(TABLE)
        shown = planned_ddl(copying.stored_plan(plan.id), copying.pipeline.settings)
        copying.approve(plan)
        assert synced(copying, TABLE).ddl == shown
        return [statement.partition('"PAYMENTS" ')[2] for statement in shown]

    assert '"_OTHER" VARIANT' in declared(INTENT)[0]
    load(copying, "a.csv", wide(range(8, 14)))
    assert declared(INTENT.replace("to 1000", "to 112").replace("Who was paid", "The firm")) == []
    assert declared(RESHAPED) == ['DROP COLUMN "KIND"', 'ADD COLUMN "COST_CENTRE" TEXT']

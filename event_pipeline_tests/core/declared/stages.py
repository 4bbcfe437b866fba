"""A declared table's life, for tests of whatever follows it."""

from event_pipeline_tests.core.declared.payments import HEADER, INTENT, TABLE, declare, load, payments

CELL = 'a=b, "é" {c}'
OTHER = {"Cost Centre": "007", "Fund": CELL}
MONTHS = "supplier,Jan-25,Feb-25\nA Ltd,1.00,2.00\nB Ltd,3.00,\n"
# One field moves and is described anew, one comes, one goes, and one gets a tighter rule.
RESHAPED = (
    INTENT.replace("- supplier: Who was paid.\n", "- cost_centre: The budget that was charged.\n")
    .replace("- payer:", "- supplier: The firm's name.\n- payer:")
    .replace("- kind: What sort of payment it is.\n  Values: invoice, refund\n", "")
    .replace("to 1000", "to 110")
)


def wide(ids):
    quoted = '"' + CELL.replace('"', '""') + '"'
    return payments(ids, header=f"{HEADER},Cost Centre,Fund", centre="007", fund=quoted)


def stages(home):
    """Yields each stage's name once the table has reached it."""
    declare(home)
    yield "no rows"
    load(home, "a.csv", wide(range(8, 14)))
    load(home, "b.csv", MONTHS, "york")
    yield "loaded"
    declare(home, RESHAPED)
    assert home.column("cost_centre", TABLE) == ["007"] * 2 + [None] * 3
    yield "reshaped"
    declare(home, RESHAPED.replace("## Fields", "Other headers: ignore\n\n## Fields").replace("(18,2)", "(18,3)"))
    yield "retyped, with no other headers"
    home.approve(home.rollback(TABLE, 1))
    assert len(home.rows(TABLE)) == 9
    yield "rolled back"

import pytest
from pydantic import TypeAdapter

from event_pipeline.schema.changes import (
    AddColumn,
    Change,
    DropColumn,
    PromoteColumn,
    RebuildColumn,
    RenameColumn,
    apply_changes,
    retype,
)
from event_pipeline.schema.types import DOUBLE, LONG, TEXT, TIMESTAMP, TIMESTAMPTZ, Column, decimal
from event_pipeline_tests.iceberg.tables import columns, create, list_of, struct

CHANGES = [
    *create(a=LONG, b=decimal(5, 2), c=TEXT),
    AddColumn(column=Column(name="d", type=list_of(struct(x=LONG)))),
    retype("a", LONG, TEXT),
    retype("b", decimal(5, 2), decimal(9, 2)),
    RenameColumn(name="a", new_name="z"),
    DropColumn(name="c"),
]


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (decimal(5, 2), decimal(9, 2), PromoteColumn),
        (list_of(struct(a=decimal(5, 2))), list_of(struct(b=TEXT, a=decimal(9, 2))), PromoteColumn),
        (decimal(5, 2), decimal(9, 3), RebuildColumn),
        (decimal(9, 2), decimal(5, 2), RebuildColumn),
        (LONG, DOUBLE, RebuildColumn),
        (TIMESTAMP, TIMESTAMPTZ, RebuildColumn),
        (struct(a=LONG, b=LONG), struct(a=LONG), RebuildColumn),
        (list_of(LONG), list_of(TEXT), RebuildColumn),
    ],
)
def test_only_changes_that_keep_stored_values_are_promotions(old, new, kind):
    assert isinstance(retype("c", old, new), kind)


def test_changes_apply_in_order_and_columns_keep_their_places():
    renamed, *others = columns(z=TEXT, b=decimal(9, 2), d=list_of(struct(x=LONG)))

    assert apply_changes([], CHANGES) == (renamed.replace(aliases=("a",)), *others)


def test_changes_survive_json():
    adapter = TypeAdapter(list[Change])
    assert adapter.validate_json(adapter.dump_json(CHANGES)) == CHANGES

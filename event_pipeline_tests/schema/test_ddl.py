from event_pipeline.schema.changes import AddColumn, CreateTable, DropColumn, RenameColumn, apply_changes, retype
from event_pipeline.schema.ddl import describe_changes, diff_columns, render_ddl
from event_pipeline.schema.types import LINEAGE, LONG, TEXT, TIMESTAMP, Column, decimal
from event_pipeline_tests.iceberg.tables import columns, list_of, struct

CHANGES = [
    AddColumn(column=Column(name="genre", type=TEXT)),
    retype("fee", decimal(9, 2), decimal(18, 2)),
    retype("price", decimal(18, 2), decimal(18, 4)),
    RenameColumn(name="a", new_name="from"),
    DropColumn(name="b"),
]


def test_create_quotes_names_escapes_comments_and_shows_lineage():
    column = Column(name="order", type=struct(**{"a`b": list_of(TIMESTAMP)}), doc="It's\nC:\\")
    [statement] = render_ddl("shop.table", [CreateTable(columns=(column,), doc="Things")])
    first, second, *lineage, last = statement.splitlines()
    assert first == "CREATE TABLE shop.`table` ("
    assert second == r"  `order` STRUCT<`a``b`: ARRAY<TIMESTAMP_NTZ>> COMMENT 'It\'s\nC:\\',"
    assert [line.split()[0] for line in lineage] == [column.name for column in LINEAGE]
    assert last == ") USING iceberg COMMENT 'Things' TBLPROPERTIES ('format-version' = '2')"


def test_alterations():
    assert render_ddl("n.t", CHANGES) == [
        "ALTER TABLE n.t ADD COLUMN genre STRING",
        "ALTER TABLE n.t ALTER COLUMN fee TYPE DECIMAL(18,2)",
        "ALTER TABLE n.t DROP COLUMN price",
        "ALTER TABLE n.t ADD COLUMN price DECIMAL(18,4)",
        "ALTER TABLE n.t RENAME COLUMN a TO `from`",
        "ALTER TABLE n.t DROP COLUMN b",
    ]


def test_nested_promotions_name_each_field():
    old, new = list_of(struct(a=decimal(5, 2), b=LONG)), list_of(struct(a=decimal(9, 2), b=LONG, Zip=TEXT))
    assert render_ddl("n.t", [retype("v", old, new)]) == [
        "ALTER TABLE n.t ALTER COLUMN v.element.a TYPE DECIMAL(9,2)",
        "ALTER TABLE n.t ADD COLUMN v.element.`Zip` STRING",
    ]


def test_diff_lines():
    assert describe_changes(CHANGES) == [
        "+ genre text",
        "~ fee decimal(9,2) -> decimal(18,2)",
        "~ price decimal(18,2) -> decimal(18,4), rebuilt from the archive",
        "~ a renamed to from",
        "- b",
    ]


def test_a_diff_leads_from_old_to_new():
    old, new = columns(a=LONG, b=TEXT, c=decimal(5, 2)), columns(a=TEXT, c=decimal(9, 2), d=LONG)
    assert apply_changes(old, diff_columns(old, new)) == new
    assert diff_columns(new, new) == []

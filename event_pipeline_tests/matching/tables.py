"""Small columns for the matching tests."""

from pathlib import Path

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.schema.sketch import Sketch

ORDERS_EXAMPLE = Path(__file__).parents[2] / "examples" / "orders"


def sketch(kind, values):
    values = tuple(map(str, values))
    return Sketch(kind=kind, rows=len(values), filled=len(values), values=values)


def words(text):
    return sketch("text", text.split(", "))


def ids(first):
    return sketch("long", range(first, first + 12))


def money(least):
    return sketch("decimal", [f"{least + n * least / 8:.2f}" for n in range(12)])


def times(month):
    return sketch("timestamp", [f"2031-{month:02}-{n + 1:02}T{n + 10}:30:00" for n in range(12)])


BANDS = words(
    "Paper Kites, The Low Tide, Iron Meadow, Static Bloom, Nova Choir, Glass Harbour, Wild Signal, Blue Hours"
)
OTHER_BANDS = words("Copper Fox, Silent Radio, The Marsh Lights, Velvet Engine, Echo Parade, Salt Kings, June Riot")
STAGES = words("North Stage, River Tent, North Stage, Big Top, River Tent, Big Top, North Stage, Lake Stage")
OTHER_STAGES = words("Hill Stage, Dance Tent, Hill Stage, Park Arena, Dance Tent, Park Arena, Hill Stage")
LINEUP = {"event_id": ids(1), "artist_name": BANDS, "stage": STAGES, "start_time": times(5), "ticket_price": money(140)}
REWORDED = {
    "show_id": ids(700),
    "performer": OTHER_BANDS,
    "location": OTHER_STAGES,
    "date_time": times(8),
    "ticket_cost": money(60),
}
PEOPLE = {
    "member_id": ids(300),
    "first_name": words("Ann, Boris, Chloe, Dev, Elena, Femi, Gus, Hana"),
    "last_name": words("Reyes, Okafor, Lind, Patel, Moreau, Kim, Novak, Shaw"),
    "email": sketch("text", [f"person{n}@example.com" for n in range(8)]),
    "joined": times(2),
    "balance": money(90),
}


def sources(columns):
    return [SourceColumn(header, values) for header, values in columns.items()]


def targets(columns, intent=None):
    fields = {field.name: field for field in intent.fields} if intent else {}
    return [
        TargetColumn(name, values, fields[name].description, also_called=fields[name].also_called)
        if name in fields
        else TargetColumn(name, values)
        for name, values in columns.items()
    ]


def outcome(match):
    return {column.source: (column.decision, column.target) for column in match.columns}

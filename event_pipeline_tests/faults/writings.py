"""The model's deliveries as the lines of files, and its declarations as intents."""

from event_pipeline_tests.faults.model import GRID_WIDTH

UNPIVOT = ["amount: unpivot ref 'item ?*'", r"ref: extract '(\d+)'"]


def listing(delivery):
    extra = {delivery.extra: delivery.extra} if delivery.extra else {}
    rows = delivery.rows.items()
    return _lines([{"ref": key, "amount": amount or "TBD"} | delivery.line(key) | extra for key, amount in rows])


def grid(delivery):
    """Each key is a header, and has its amount on one line."""
    return _lines(
        [
            delivery.line(first)
            | {
                f"item {key}": amount if 0 <= key - first < GRID_WIDTH else None
                for key, amount in delivery.rows.items()
            }
            for first in list(delivery.rows)[::GRID_WIDTH]
        ]
    )


def intent(columns):
    declared = columns.declared
    fields = {
        "ref": ["Type: long"],
        columns.amount: [f"Type: {declared.amount_type}"],
        "day": ["Type: date", "Required: yes"],
        "note": [],
        "depot": [],
        "kind": [
            f"Required: {declared.requires_kind}",
            *[f"Values: {', '.join(declared.kinds)}"] * any(declared.kinds),
        ],
        "weight": ["Type: long", f"Range: 0 to {declared.most_weight}"],
        "code": [f"Unique: {declared.unique}"],
    }
    lines = [
        "# Sales\n\nParcels sold.\n",
        f"Other headers: {'keep' if declared.keeps_other else 'ignore'}\n\n## Fields\n",
    ]
    for name, rules in fields.items():
        if {"note": columns.has_note, "depot": declared.has_depot}.get(name, True):
            lines += [f"- {name}: Its {name}.", *(f"  {rule}" for rule in rules)]
    return "\n".join([*lines, ""])


def _lines(rows):
    return [",".join(rows[0]), *(",".join("" if cell is None else str(cell) for cell in row.values()) for row in rows)]

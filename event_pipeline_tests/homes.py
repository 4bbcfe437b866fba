"""The public `Home`, with conveniences for tests, and sample files."""

import io
import zipfile
from decimal import Decimal

import yaml

import event_pipeline
from event_pipeline.core.views.plans import plan_view
from event_pipeline.core.views.receipts import receipts_for
from event_pipeline.schema.names import quarantine_table
from event_pipeline.settings import SETTINGS_FILE

TABLE = "shop.sales"


def sales(first, count, extra_header="", extra_cell=""):
    lines = (f"{n},item {n % 7},{n % 50}.25,2025-03-{13 + n % 15}{extra_cell}\n" for n in range(first, first + count))
    return f"sale_id,item,price,sold_on{extra_header}\n" + "".join(lines)


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return packed.getvalue()


def priced(first, factor=1, count=60):
    prices = (Decimal(f"{10 + n % 40}.25") * factor for n in range(count))
    return "sale_id,price\n" + "".join(f"{first + n},{price.normalize():f}\n" for n, price in enumerate(prices))


class Home(event_pipeline.Home):
    """It has no embedding model and does not wait for files to go quiet, unless `configure` says otherwise."""

    def __init__(self, root):
        self.path, self.drop = root / "home", root / "drop"
        self.path.mkdir(parents=True)
        self._written = {"matching": {"embedding_model": None}, "sensors": {"quiet_seconds": 0}}
        self.configure()

    def configure(self, **sections):
        self._written |= sections
        (self.path / SETTINGS_FILE).write_text(yaml.safe_dump(self._written))
        self.reopen()

    def reopen(self):
        """As a new process would."""
        if hasattr(self, "settings"):
            self.close()
        super().__init__(self.path, user="tester")
        _ = self.pipeline

    def write(self, name, content, folder=None):
        path = (folder or self.drop) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def ingest(self, *places, table=TABLE, partner="acme", **options):
        return super().ingest(*places, table=table, partner=partner, **options)

    def send(self, name, content, **options):
        """Write one file, ingest it and return its receipt."""
        [receipt] = self.ingest(self.write(name, content), **options)
        return receipt

    def load(self, name, content, **options):
        receipt = self.send(name, content, yes=True, **options)
        assert receipt.status == "loaded", receipt.reason
        return receipt

    def stored_plan(self, plan_id):
        """The core's own value, for tests of its insides."""
        return plan_view(self.pipeline.ledger, self.pipeline.settings, plan_id).plan

    def pending(self):
        return [plan.id for plan in self.plans()]

    def asked(self, receipt):
        """The open questions of a held file."""
        receipt = self.receipt(receipt)
        assert receipt.status == "held", receipt
        return {question.id: question for question in self.plan(receipt.plan).open_questions}

    def receipt(self, earlier):
        """As it stands now."""
        [receipt] = receipts_for(self.pipeline.ledger, [earlier.id])
        return receipt

    def rows(self, table=TABLE):
        """In order of file, then line."""
        live = self.pipeline.lake.open(table)
        rows = [row for batch in live.batches() for row in batch.to_pylist()] if live else []
        return sorted(rows, key=lambda row: (row["_file_id"], row["_line"]))

    def column(self, name, table=TABLE):
        return [row[name] for row in self.rows(table)]

    def quarantined(self, table=TABLE):
        return self.rows(quarantine_table(table))

    def types(self, table=TABLE):
        return {name: str(kind) for name, kind in self.pipeline.table_state(table).types.items()}

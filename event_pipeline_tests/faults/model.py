"""Which rows belong in a table, worked out from what partners and reviewers did. It never sees the product."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

FIXED = 77
OTHER = "_other"
GRID_WIDTH = 3


@dataclass(eq=False)
class Delivery:
    arrival: int
    partner: str
    name: str
    rows: dict  # amount by key. None stands for a value that is no number.
    extra: str | None = None  # a header that no other file has
    is_grid: bool = False  # its keys are headers, and several share a line
    is_fixed: bool = False
    repeats: frozenset = frozenset()  # the keys whose code another row had when they were judged

    def line(self, key):
        """The cells beside a key and its amount. A row whose amount is no number has no other fault."""
        key -= key % 20 % GRID_WIDTH * self.is_grid
        amount, place = self.rows[key], key % 20 if key >= 1000 else None
        is_correction = place == 10  # a file that adds only a filtered row is a duplicate
        return {
            "day": date(2015, 1, 1) + timedelta(days=key),
            "note": "fragile",
            "kind": {5: None, 9: "loose"}.get(amount and key % 13, "boxed"),
            "weight": (amount or 0) % 11,
            "code": {0: f"own-{key}", 3: f"pool-{key // 20 % 2}"}.get(place),
            "status": "void" if amount and key % 7 == 3 and not is_correction else "open",
            "depot": "north",
        }


@dataclass(frozen=True)
class Declared:
    requires_kind: bool
    kinds: tuple  # none: any
    most_weight: int
    unique: str  # of the code: no, yes or per partner
    has_depot: bool
    keeps_other: bool
    amount_type: str

    def allows(self, line):
        is_listed = line["kind"] in self.kinds or not self.kinds
        return line["weight"] <= self.most_weight and (is_listed if line["kind"] else not self.requires_kind)


@dataclass(frozen=True)
class Columns:
    amount: str = "amount"
    has_note: bool = True
    skipping_note: frozenset = frozenset()  # partners
    extras: dict = field(default_factory=dict)  # column by header, or OTHER. None: skipped.
    filtering: frozenset = frozenset()  # the partners whose void rows are dropped
    declared: Declared | None = None


@dataclass
class Model:
    mode: str
    columns: Columns = Columns()
    standing: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    unloaded: list = field(default_factory=list)
    originals: dict = field(default_factory=dict)  # by duplicate
    versions: dict = field(default_factory=dict)
    holders: frozenset = frozenset()  # the rows that stood when codes were last judged

    def admit(self, new):
        own = [old for old in self.standing if old.partner == new.partner]
        namesakes = [old for old in own if old.name == new.name]
        rivals = {"auto": namesakes, "by_name": namesakes, "snapshot": own}.get(self.mode, [])
        if any(self._rank(old) > new.arrival for old in rivals):
            return
        alike = namesakes if self.mode == "by_name" else own
        if original := next((old for old in alike if old.rows == new.rows and self._is_whole(old)), None):
            self.originals[new] = original
        else:
            self.standing = [old for old in self.standing if old not in rivals] + [new]
            self.judge_codes()

    def unload(self, delivery):
        """The reviewer loads a copy whose original has gone."""
        self.standing = [old for old in self.standing if old is not delivery]
        self.unloaded.append(delivery)
        for copy in self._take_copies(delivery):
            copy.is_fixed, copy.repeats = delivery.is_fixed, frozenset()
            self.admit(copy)

    def restore(self, delivery):
        self.unloaded.remove(delivery)
        delivery.repeats = frozenset()
        self.admit(delivery)

    def fix(self):
        for delivery in self.standing:
            delivery.is_fixed = True
        self.retry_repeats()

    def retry_repeats(self):
        for delivery in self.standing:
            delivery.repeats = frozenset()

    def declare(self, declared):
        extras = {header: column and OTHER for header, column in self.columns.extras.items()}
        self.change(declared=declared, extras=extras)

    def judge_codes(self):
        """Of the rows with one code, the one that stood keeps it, or else the first to arrive."""
        scope = self.columns.declared.unique if self.columns.declared else "no"
        while scope != "no":
            taken, losers = set(), []
            for each, key in sorted(self._winners(), key=lambda row: (row not in self.holders, row[0].arrival, row[1])):
                if code := each.line(key)["code"]:
                    claim = (code, each.partner if scope == "per partner" else None)
                    losers += [(each, key)] * (claim in taken)
                    taken.add(claim)
            if not losers:
                break
            for each, key in losers:
                each.repeats |= {key}
        self.holders = frozenset(self._winners())

    def change(self, **columns):
        self.columns = replace(self.columns, **columns)

    def remember(self, version):
        self.versions[version] = self.standing, self.columns, {each: each.repeats for each in self.standing}

    def roll_back(self, version, is_approved_again):
        then, columns, repeats = self.versions[version]
        since = sorted((each for each in self.standing if each not in then), key=lambda each: each.arrival)
        self.standing, self.columns = then, replace(columns, extras=self.columns.extras | columns.extras)
        self.unloaded = [each for each in self.unloaded if each not in then]
        self.originals = {copy: original for copy, original in self.originals.items() if copy not in then}
        for delivery in (*then, *since):
            delivery.repeats = repeats.get(delivery, frozenset())
        self.judge_codes()
        for delivery in since:
            if self.columns.extras.get(delivery.extra) == OTHER and not columns.declared:
                self.change(extras=self.columns.extras | {delivery.extra: None})
            self.admit(delivery) if is_approved_again else self._take_copies(delivery)

    def forget(self, partner):
        def others(deliveries):
            return [each for each in deliveries if each.partner != partner]

        self.standing, self.waiting, self.unloaded = map(others, (self.standing, self.waiting, self.unloaded))
        self.versions = {version: (others(then), *rest) for version, (then, *rest) in self.versions.items()}

    def rows(self):
        """Each as its partner and its filled cells."""
        return Counter((each.partner, tuple(sorted(self._cells(each, key).items()))) for each, key in self._winners())

    def _cells(self, delivery, key):
        columns, declared = self.columns, self.columns.declared
        cells = {"ref": key, columns.amount: delivery.rows[key] or FIXED, **delivery.line(key)}
        if not columns.has_note or delivery.partner in columns.skipping_note:
            del cells["note"]
        other = {name: cells.pop(name) for name in ["status", "depot"][: 2 - declared.has_depot]} if declared else {}
        if (column := columns.extras.get(delivery.extra)) == OTHER:
            other[delivery.extra] = delivery.extra
        elif column:
            cells[column] = delivery.extra
        if declared and declared.keeps_other:
            cells[OTHER] = tuple(sorted(other.items()))
        return {name: cell for name, cell in cells.items() if cell is not None}

    def _good_keys(self, delivery):
        declared, is_filtered = self.columns.declared, delivery.partner in self.columns.filtering
        return [
            key
            for key, amount in delivery.rows.items()
            if (amount or delivery.is_fixed)
            and not (is_filtered and delivery.line(key)["status"] == "void")
            and not (declared and not declared.allows(delivery.line(key)))
            and not (declared and declared.unique != "no" and key in delivery.repeats)
        ]

    def _winners(self):
        rows = [(each, key) for each in sorted(self.standing, key=self._rank) for key in self._good_keys(each)]
        # In `auto` the reviewer never asks for a row twice, and the same key always comes with the same values.
        is_once_each = self.mode in ("upsert", "auto")
        return list({(each.partner, key): (each, key) for each, key in rows}.values()) if is_once_each else rows

    def _rank(self, delivery):
        copies = [copy for copy, original in self.originals.items() if original is delivery and self.mode != "auto"]
        return max(each.arrival for each in (delivery, *copies))

    def _is_whole(self, delivery):
        standing = sum(each is delivery for each, _ in self._winners())
        return self.mode != "upsert" or standing == len(self._good_keys(delivery))

    def _take_copies(self, delivery):
        copies = [copy for copy, original in self.originals.items() if original is delivery]
        self.originals = {copy: original for copy, original in self.originals.items() if copy not in copies}
        return copies

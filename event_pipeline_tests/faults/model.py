"""Which rows belong in a table, worked out from what partners and reviewers did. It never sees the product."""

from dataclasses import dataclass, field, replace


@dataclass(eq=False)
class Delivery:
    arrival: int
    partner: str
    name: str
    rows: dict  # amount by key. None stands for a value that is no number.
    extra: str | None = None  # a header that no other file has
    is_fixed: bool = False

    @property
    def good_rows(self):
        return {key: amount or FIXED for key, amount in self.rows.items() if amount or self.is_fixed}


FIXED = 77


@dataclass(frozen=True)
class Columns:
    amount: str = "amount"
    has_note: bool = True
    skipping_note: frozenset = frozenset()  # partners
    extras: dict = field(default_factory=dict)  # column by header. None: skipped.


@dataclass
class Model:
    mode: str
    columns: Columns = Columns()
    standing: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    unloaded: list = field(default_factory=list)
    originals: dict = field(default_factory=dict)  # by duplicate
    versions: dict = field(default_factory=dict)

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

    def unload(self, delivery):
        """The reviewer loads a copy whose original has gone."""
        self.standing = [old for old in self.standing if old is not delivery]
        self.unloaded.append(delivery)
        for copy in self._take_copies(delivery):
            copy.is_fixed = delivery.is_fixed
            self.admit(copy)

    def restore(self, delivery):
        self.unloaded.remove(delivery)
        self.admit(delivery)

    def fix(self):
        for delivery in self.standing:
            delivery.is_fixed = True

    def change(self, **columns):
        self.columns = replace(self.columns, **columns)

    def remember(self, version):
        self.versions[version] = self.standing, self.columns

    def roll_back(self, version, is_approved_again):
        then, columns = self.versions[version]
        since = sorted((each for each in self.standing if each not in then), key=lambda each: each.arrival)
        self.standing, self.columns = then, replace(columns, extras=self.columns.extras | columns.extras)
        self.unloaded = [each for each in self.unloaded if each not in then]
        self.originals = {copy: original for copy, original in self.originals.items() if copy not in then}
        for delivery in since:
            self.admit(delivery) if is_approved_again else self._take_copies(delivery)

    def forget(self, partner):
        def others(deliveries):
            return [each for each in deliveries if each.partner != partner]

        self.standing, self.waiting, self.unloaded = map(others, (self.standing, self.waiting, self.unloaded))
        self.versions = {version: (others(then), columns) for version, (then, columns) in self.versions.items()}

    def rows(self):
        """Each as its partner and its filled cells."""
        return sorted((each.partner, sorted(self._cells(each, key).items())) for each, key in self._winners())

    def _cells(self, delivery, key):
        cells = {"ref": key, self.columns.amount: delivery.good_rows[key]}
        if self.columns.has_note and delivery.partner not in self.columns.skipping_note:
            cells["note"] = "fragile"
        if column := self.columns.extras.get(delivery.extra):
            cells[column] = delivery.extra
        return cells

    def _winners(self):
        rows = [(each, key) for each in sorted(self.standing, key=self._rank) for key in each.good_rows]
        # In `auto` the reviewer never asks for a row twice, and the same key always comes with the same values.
        is_once_each = self.mode in ("upsert", "auto")
        return list({(each.partner, key): (each, key) for each, key in rows}.values()) if is_once_each else rows

    def _rank(self, delivery):
        copies = [copy for copy, original in self.originals.items() if original is delivery and self.mode != "auto"]
        return max(each.arrival for each in (delivery, *copies))

    def _is_whole(self, delivery):
        standing = sum(each is delivery for each, _ in self._winners())
        return self.mode != "upsert" or standing == len(delivery.good_rows)

    def _take_copies(self, delivery):
        copies = [copy for copy, original in self.originals.items() if original is delivery]
        self.originals = {copy: original for copy, original in self.originals.items() if copy not in copies}
        return copies

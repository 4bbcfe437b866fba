"""What a table should hold, with no ledger, archive or commit. It is told only when a file has stopped waiting."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Delivery:
    arrival: int
    partner: str
    name: str
    text: str
    rows: dict  # amount by key
    repeated_at: int = 0

    @property
    def rank(self):
        return max(self.arrival, self.repeated_at)


@dataclass
class Model:
    mode: str
    standing: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    unloaded: list = field(default_factory=list)
    skipping: frozenset = frozenset()  # the partners whose notes are skipped
    versions: dict = field(default_factory=dict)

    def admit(self, new):
        own = [old for old in self.standing if old.partner == new.partner]
        if twin := next((old for old in own if old.text == new.text and self._is_whole(old)), None):
            if self.mode != "auto" or twin.name == new.name:
                twin.repeated_at = max(twin.repeated_at, new.arrival)
            return
        if any(old.text == new.text for old in self.unloaded):
            return
        rivals = {"auto": [old for old in own if old.name == new.name], "snapshot": own, "upsert": []}[self.mode]
        if all(old.rank < new.arrival for old in rivals):
            self.standing = [old for old in self.standing if old not in rivals] + [new]

    def unload(self, delivery):
        self.standing = [old for old in self.standing if old is not delivery]
        self.unloaded.append(delivery)

    def remember(self, version):
        self.versions[version] = self.standing, self.skipping

    def roll_back(self, version):
        then, self.skipping = self.versions[version]
        self.waiting += [each for each in self.standing if each not in then]
        self.waiting = [each for each in self.waiting if each not in then]
        self.unloaded = [each for each in self.unloaded if each not in then]
        self.standing = then

    def rows(self):
        return sorted(
            (each.partner, key, each.rows[key], each.partner in self.skipping) for each, key in self._winners()
        )

    def _winners(self):
        rows = [(each, key) for each in sorted(self.standing, key=lambda each: each.rank) for key in each.rows]
        return (
            list({(each.partner, key): (each, key) for each, key in rows}.values()) if self.mode == "upsert" else rows
        )

    def _is_whole(self, delivery):
        return sum(each is delivery for each, _ in self._winners()) == len(delivery.rows)

"""Processors that the tests watch and steer."""

from pydantic import SecretStr

from event_pipeline.core.enrich.runner import enrich
from event_pipeline.processors.base import Enricher, Reader
from event_pipeline_tests.homes import TABLE


class Probe:
    def reset(self):
        self.seen, self.during = [], lambda value: None


probe = Probe()


class Shout(Enricher):
    name = "shout"
    description = "Repeats a text in capitals."
    version = "1"

    column: str = "note"
    into: str = "loud"
    suffix: str = ""
    as_list: bool = False
    token: SecretStr | None = None

    def needs(self):
        return [self.column]

    def adds(self):
        return {self.into: "list<text>" if self.as_list else "text"}

    def enrich(self, row):
        probe.seen.append(value := row[self.column])
        probe.during(value)
        loud = value.upper() + self.suffix
        return {self.into: loud.split() if self.as_list else loud}


class Pairs(Reader):
    name = "pairs"
    description = "Reads lines of pairs."
    version = "1"
    files = ("*.log",)

    sign: str = "="
    token: SecretStr | None = None

    def read(self, path, name):
        probe.during(name)
        for line in path.read_text().splitlines():
            yield dict(pair.split(self.sign) for pair in line.split())


def shout(**properties):
    return {"use": f"{__name__}:Shout", "table": TABLE, "properties": properties}


def notes(*texts, first=1):
    return "sale_id,note,price\n" + "".join(f"{n},{text},{n}.25\n" for n, text in enumerate(texts, first))


def run(home, **options):
    [done] = enrich(home.pipeline, **options)
    return done


def attach(home, entry=None, **properties):
    """Attaches one enricher, and approves its columns."""
    home.configure(processors={"step": entry or shout(**properties)})
    home.approve(run(home).plan)

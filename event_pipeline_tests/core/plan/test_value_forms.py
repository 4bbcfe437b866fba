"""Null marks and other spellings, from file to table."""

from datetime import date
from decimal import Decimal

from event_pipeline.convert.conversion import Conversion
from event_pipeline.ops.verify.runner import verify
from event_pipeline.plans.mapping import Entry, Mapping, ReadSpec
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline.schema.types import LONG, TEXT, Column, TableTypes
from event_pipeline_tests.release import written_by_release

QUARANTINED_BY_RELEASE = """
def days(first):
    return "id,amount,day\\n" + "".join(f"{n},{n}.5,3 mars 2025\\n" for n in range(first, first + 400))

home.load("a.csv", days(1))
odd = ["N/A,2025-03-04", "4.5 DR,2025-03-04", "４,2025-03-04", "1,3 marca 2025", "1,2025年3月4日", "1,0000-00-00"]
home.load("b.csv", days(1000) + "".join(f"{n},{cells}\\n" for n, cells in enumerate(odd, 2000)))
assert len(home.quarantined()) == 6
"""


def test_marks_in_a_later_file_are_null_with_no_plan(home):
    first = home.send("a.csv", "id,weight,country\n1,4.5,NA\n2,NULL,ZA\n")
    [_, weight, _] = home.plan(first.plan).columns
    assert '1 cell marks no value and will be null: "NULL".' in weight.evidence
    home.approve(first.plan)
    assert home.send("b.csv", "id,weight,country\n3,#N/A,NA\n4,-,-\n5,2,KE\n").status == "loaded"
    assert home.column("weight") == [Decimal("4.5"), None, None, None, 2]
    assert home.column("country") == ["NA", "ZA", "NA", "-", "KE"]


def test_only_the_marks_of_loaded_rows_are_counted(home):
    path, file_format = home.write("a.csv", "a,b,c\n1,2,x\nNA,-,NA\nNA,TBD,y\n"), FileFormat(edition=EDITION)
    read_spec = ReadSpec(
        mapping=Mapping(entries=tuple(Entry(source=n, column=n) for n in "abc")), file_format=file_format
    )
    conversion = Conversion(
        open_file(path, path.name, file_format, Limits()),
        read_spec,
        TableTypes([Column(name=name, type=kind) for name, kind in zip("abc", (LONG, LONG, TEXT), strict=True)]),
    )
    list(conversion)
    assert (conversion.good, conversion.bad, conversion.nulled, conversion.again().nulled) == (2, 1, 2, 0)


def test_files_that_the_release_loaded_keep_their_quarantined_rows(home):
    written_by_release(home, QUARANTINED_BY_RELEASE)
    home.load("c.csv", "id,amount,day\n3000,N/A,2025-03-05\n3001,1.125,2025-03-05\n")
    assert (len(home.rows()), len(home.quarantined())) == (802, 6)
    assert not verify(home.pipeline, deep=True).findings


def test_a_later_file_is_held_for_a_birth_date_in_the_future(home):
    ahead = (date.today().year + 3) % 100
    home.load("a.csv", "id,born\n1,30/06/72\n2,14/02/91\n")
    held = home.send("b.csv", f"id,born\n3,23/04/{ahead}\n")
    assert list(home.asked(held)) == ["born.century"]
    home.approve(held.plan, answers={"born.century": "1900s"})
    assert home.column("born")[-1] == date(1900 + ahead, 4, 23)


def test_answers_about_day_numbers_and_credits_hold_for_later_files(home):
    held = home.send("a.csv", "id,date,amount\n1,45750,4.20\n2,45751,9.00 CR\n")
    home.approve(held.plan, answers={"date.meaning": "days_1900", "amount.credit": "negative"})
    assert home.send("b.csv", "id,date,amount\n3,45752,1.00 CR\n").status == "loaded"
    assert home.column("date") == [date(2025, 4, day) for day in (3, 4, 5)]
    assert home.column("amount") == [Decimal("4.2"), -9, -1]


def test_year_first_is_the_only_answer_that_such_dates_need(home):
    held = home.send("a.csv", "id,date\n1,25/03/14\n2,25/04/30\n")
    home.approve(held.plan, answers={"date": "ymd"})
    assert home.column("date") == [date(2025, 3, 14), date(2025, 4, 30)]


def test_the_century_is_asked_for_once_the_year_is_known_to_come_last(home, monkeypatch):
    monkeypatch.setattr("event_pipeline.values.datetime_fits.last_likely_year", lambda _: 2027)
    held = home.send("a.csv", "id,date\n1,25/03/14\n2,25/03/31\n3,24/01/31\n")
    home.approve(held.plan, answers={"date": "dmy"})
    assert list(home.asked(held)) == ["date.century"]

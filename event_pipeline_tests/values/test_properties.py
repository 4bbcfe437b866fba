"""Seeded random columns, with Python's decimal, float and datetime as the oracle."""

import random
import struct
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal, localcontext
from zoneinfo import ZoneInfo

import pytest

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import BOOLEAN, DATE, DOUBLE, LONG, TIME, TIMESTAMP, TIMESTAMPTZ, decimal
from event_pipeline.values.casts import cast
from event_pipeline.values.fits import fit
from event_pipeline_tests.values.columns import UNKNOWN, array_of, loaded, profiled

SEEDS = range(20)
TYPES = (None, LONG, decimal(18, 2), decimal(5, 5), decimal(38, 0), DOUBLE, BOOLEAN, DATE, TIME, TIMESTAMP, TIMESTAMPTZ)
AWKWARD = [
    "1", "0", "-7", "12.0", "7.25", "0.004375", "1,234", "1.234", "12,5", "1.204,75", "1,204.75", "$5", "€5", "5%",
    "USD 3.10", "(4)", "007", "+4915112345", "12E3", "1.5e-7", "1e400", "8.9000000000000004", "9007199254740993",
    "99999999999999999999", "CAD123", "TBD", " ", "true", "Y", "nan", "20250403", "2025-04-03", "03/04/2025",
    "13/04/2025", "04/13/2025", "04/04/25", "12-03-04", "99-12-31", "1.2.10", "13/01/55", "30/02/2025",
    "2025-10-26 02:30", "26/10/25 02:30", "2025-03-30 02:30", "2025-04-03T00:00:00Z", "2025-04-03T20:00:00+02:00",
    "2025-04-03 20:00:00.1234567", "20:15", "8 pm", "18:00-19:30", "Thu 3rd of April 2025 at 8:05 p.m. GMT",
    "\xa012\u202f345 kr.",
]  # fmt: skip


def random_decimal(chance, digits, scale):
    return Decimal(f"{chance.choice('+-')}{chance.randrange(10 ** chance.randint(1, digits))}e-{scale}")


@pytest.mark.parametrize("seed", SEEDS)
def test_numbers_load_exactly_however_they_are_written(seed):
    chance = random.Random(seed)
    mark, thousands = chance.choice([(".", ","), (".", ""), (".", "'"), (",", "."), (",", "\u00a0"), (",", "")])
    frame = chance.choice(["${}", "{} €", "EUR {}", "{}%"])
    numbers = [random_decimal(chance, 30, chance.randint(0, 6)) for _ in range(300)]

    def written(number):
        text = frame.format(f"{number.copy_abs():,f}".translate({ord("."): mark, ord(","): thousands}))
        return chance.choice(["-{}", "({})", "{}-", " −{} "]).format(text) if number < 0 else text

    assert loaded(list(map(written, numbers)))[1] == numbers


@pytest.mark.parametrize("seed", SEEDS)
def test_a_number_is_kept_if_and_only_if_it_fits(seed):
    chance = random.Random(seed)
    precision = chance.randint(1, 38)
    type = LONG if seed % 4 == 0 else decimal(precision, chance.randint(0, precision))
    numbers = [random_decimal(chance, chance.choice([3, 19, 42]), chance.choice([0, 0, 2, 20])) for _ in range(200)]
    cells = [format(number, chance.choice("fe")) for number in numbers]
    with localcontext(prec=200):
        bound = 2**63 if type == LONG else 10**type.precision
        scaled = [number.scaleb(type.scale) for number in numbers]
        expected = [n if s % 1 == 0 and abs(s) < bound else None for n, s in zip(numbers, scaled, strict=True)]
    result = cast(array_of(cells), type, UNKNOWN)
    assert result.values.to_pylist() == expected
    assert [(m.position, m.needs_plan) for m in result.misfits] == [
        (n, True) for n, v in enumerate(expected) if v is None
    ]


def double_keeps(text):
    number, double = Decimal(text), float(text)
    with localcontext(prec=2000):
        short = len(number.normalize().as_tuple().digits) <= 17
        near = abs(Decimal(double) - number) * 2 <= Decimal(1).scaleb(number.adjusted() - 16)
    return Decimal(repr(double)) == number or (short and near)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_double_is_kept_if_and_only_if_it_prints_back(seed):
    chance = random.Random(seed)
    doubles = [chance.uniform(-1, 1) * 10.0 ** chance.choice([-320, -9, -3, 0, 2, 16, 18, 300]) for _ in range(150)]
    doubles += [struct.unpack("f", struct.pack("f", chance.uniform(-99, 99)))[0] for _ in range(50)]
    cells = [format(double, chance.choice(["", ".15g", ".16g", ".17g", ".18g"])) for double in doubles]
    cells += [f"{chance.randrange(1, 99)}.{chance.randrange(10**15):015}" for _ in range(50)]
    values = cast(array_of(cells), DOUBLE, ValueFormat(decimal_mark=".")).values.to_pylist()
    assert values == [float(cell) if double_keeps(cell) else None for cell in cells]


@pytest.mark.parametrize("seed", SEEDS)
def test_moments_load_exactly_however_they_are_written(seed):
    chance = random.Random(seed)
    numeric = chance.choice(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y"])
    dates = ["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%A, %B %d, %Y", numeric]
    clocks = [" %H:%M:%S.%f", " %I:%M:%S.%f %p"]
    date_times = [datetime(1000, 1, 2) + timedelta(microseconds=chance.randrange(28 * 10**16)) for _ in range(300)]
    if seed % 2:
        date_times = [m.replace(tzinfo=timezone(timedelta(minutes=15 * chance.randint(-48, 56)))) for m in date_times]
    cells = [when.strftime(f"{chance.choice(dates)}{chance.choice(clocks)}%z") for when in date_times]
    assert loaded(cells)[1] == date_times


@pytest.mark.parametrize("name", ["Europe/London", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"])
def test_zones_agree_with_zoneinfo(name):
    zone = ZoneInfo(name)
    times = [datetime(2011, 1, 1) + timedelta(minutes=47 * n) for n in range(11_200)]
    instants = [time.replace(tzinfo=zone, fold=1).astimezone(UTC) for time in times]
    shown = [instant.astimezone(zone).replace(tzinfo=None) for instant in instants]
    expected = [instant if time == back else None for instant, time, back in zip(instants, times, shown, strict=True)]
    assert loaded(list(map(str, times)), TIMESTAMPTZ, zone=name, clock_change="later")[1] == expected
    assert loaded(list(map(str, instants)), TIMESTAMP, zone=name)[1] == shown


def random_format(chance):
    choices = {
        "date_order": ["dmy", "mdy", "ymd"],
        "decimal_mark": [".", ","],
        "unit": ["$", "%"],
        "zone": ["Europe/Paris"],
        "century_pivot": [40, 69],
    }
    return ValueFormat(**{name: chance.choice(values) for name, values in choices.items() if chance.random() < 0.3})


def settled(chance, profile, wanted):
    known, answered, asked = random_format(chance), False, []
    while (found := fit(profile, wanted, known, answered)).ambiguities:
        ambiguity = found.ambiguities[0]
        assert ambiguity.kind not in asked
        asked.append(ambiguity.kind)
        known = known.replace(**chance.choice(list(ambiguity.options.values())))
        answered |= ambiguity.contradicts
    return found, answered


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_settle_a_fit_and_its_cast_needs_no_plan(seed):
    chance = random.Random(seed)
    for _ in range(25):
        start = chance.randrange(len(AWKWARD))
        cells = chance.choices(chance.choice([AWKWARD, AWKWARD[start : start + 8]]), k=chance.randint(1, 4))
        cells += ["some words"] * chance.choice([0, 0, 0, 300])
        profile = profiled(cells, chance.choice(["date", "code"]), chunk=chance.choice([100, 1000]))
        for wanted in TYPES:
            found, answered = settled(chance, profile, wanted)
            misfits = cast(array_of(cells), found.type, found.format, answered=answered).misfits
            assert not [misfit for misfit in misfits if misfit.needs_plan], (cells[:4], wanted, found)
            assert len(misfits) == found.invalid_values, (cells[:4], wanted, found)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_same_holds_for_nested_cells(seed):
    chance = random.Random(seed)

    def cells():
        one, other = (chance.choices(AWKWARD, k=2) for _ in range(2))
        return [{"a": chance.choice(one), chance.choice("bc"): chance.choices(other, k=2)} for _ in range(2)]

    for _ in range(15):
        given = cells()
        for wanted in (None, profiled(cells()).type):
            found, answered = settled(chance, profiled(given), wanted)
            misfits = cast(array_of(given), found.type, found.format, answered=answered).misfits
            assert not [misfit for misfit in misfits if misfit.needs_plan or wanted is None], (given, wanted, found)

"""A damaged file is read, or refused in words. Any other error would be taken for our bug, and tried for ever."""

import gzip
import io
import os
import random
from contextlib import suppress

import pytest

from event_pipeline.archive.local import Archive
from event_pipeline.errors import UnreadableFile
from event_pipeline.processors.documents import Documents
from event_pipeline.processors.records import ProcessorBug
from event_pipeline.processors.testing import run_reader
from event_pipeline.readers.archives import containers
from event_pipeline.readers.columnar import avro, leaves
from event_pipeline.readers.detection import open_file
from event_pipeline.readers.parts import parts_of
from event_pipeline.readers.spreadsheets import grid, xls, xlsx_values
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline_tests.integrations.search import papers
from event_pipeline_tests.readers.damage import damaged, sound_files, undated
from event_pipeline_tests.readers.outcome import Outcome
from event_pipeline_tests.readers.writers import avro_bytes

SEEDS = range(int(os.environ.get("EVENT_PIPELINE_TEST_DAMAGED_FILES", "40")))


@pytest.fixture
def read_whole(tmp_path):
    archive, limits = Archive(tmp_path), Limits()

    def read(content):
        stored = archive.store(io.BytesIO(content), len(content), limits.file_bytes)
        parts = [part for part in parts_of(stored, "sent", archive, FileFormat(), limits) if part.content]
        return [
            Outcome.of(open_file(archive.path(p.content), "sent", FileFormat(sheet=p.sheet), limits)) for p in parts
        ]

    return read


@pytest.mark.parametrize("kind", sound_files())
def test_a_damaged_table_raises_nothing_but_its_own_fault(read_whole, kind):
    sound, unharmed = read_whole(sound_files()[kind]), 0
    for seed in SEEDS:
        with suppress(UnreadableFile):
            unharmed += read_whole(damaged(sound_files()[kind], random.Random(seed))) == sound
    assert sound[0].rows and unharmed < len(SEEDS)


@pytest.mark.parametrize(("suffix", "make"), [("docx", papers.word), ("pptx", papers.deck)])
def test_a_damaged_document_raises_nothing_but_its_own_fault(home, suffix, make):
    content, refused = undated(make(Fire=papers.FIRE)), 0
    for seed in (*SEEDS, 86, 180, 190, 231, 473, 692, 775):
        try:
            run_reader(Documents(), home.write(f"a.{suffix}", damaged(content, random.Random(seed))), home.path)
        except UnreadableFile:
            refused += 1
    assert refused


def test_a_title_that_does_not_decode_costs_no_row(read_whole):
    [outcome] = read_whole(b"\xadales\n\n" + "id,name\n1,é\nTotal é,é\n3,é\n".encode())
    assert outcome.headers == ["id", "name"] and outcome.rows[0] == ["1", "é"]


def test_a_byte_order_mark_in_mid_file_does_not_make_it_utf16(read_whole):
    [outcome] = read_whole(b"name,id\nAnn,1\n\xff\xfeBob,2\n")
    assert outcome.rows[0] == ["Ann", "1"]


def test_names_that_do_not_decode_and_a_record_without_fields_are_damage(read_whole):
    fieldless = avro_bytes({"type": "record", "name": "r", "fields": []}, []).replace(b'"fields"', b'"fielbs"')
    for content in (sound_files()["orc"].replace(b"town", b"tow\xee"), fieldless):
        with pytest.raises(UnreadableFile, match="damaged"):
            read_whole(content)


@pytest.mark.parametrize("error", [TypeError, AttributeError])
@pytest.mark.parametrize(
    ("kind", "owner", "name"),
    [
        ("xlsx", xlsx_values, "number_cell"),
        ("xls", xls, "number_cell"),
        ("ods", grid.Grid, "__init__"),
        ("parquet", leaves, "spell"),
        ("avro", avro, "Batch"),
        ("csv.gz", containers, "decompressed"),
    ],
)
def test_a_bug_in_a_reader_is_not_called_damage(read_whole, monkeypatch, kind, owner, name, error):
    def slip(*_):
        raise error("slipped")

    monkeypatch.setattr(owner, name, slip)
    with pytest.raises(error):
        read_whole(sound_files()[kind])


def test_a_failing_disk_is_not_called_damage(read_whole, monkeypatch):
    def fail(*_):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(leaves, "spell", fail)
    monkeypatch.setattr(avro, "_read", fail)
    monkeypatch.setattr(containers, "decompressed", fail)
    for content in (sound_files()["parquet"], sound_files()["avro"], gzip.compress(b"a\n1\n")):
        with pytest.raises(OSError, match="Input/output"):
            read_whole(content)


def test_even_a_value_error_in_a_built_in_processor_is_a_bug(home, monkeypatch):
    monkeypatch.setattr(Documents, "_stretches", lambda *_: int("one"))
    with pytest.raises(ProcessorBug, match="the processor documents raised ValueError"):
        run_reader(Documents(), home.write("a.md", "# Fire"), home.path)

import re

from event_pipeline.core.intake import discovery
from event_pipeline.core.run import run_batch
from event_pipeline.integrations.search.searcher import search
from event_pipeline_tests.homes import sales
from event_pipeline_tests.integrations.search.papers import FIRE, PAYING, PETS, TABLE, deck, pdf, word
from event_pipeline_tests.integrations.search.test_searching import index_bytes, load, texts, vector_bytes


def test_after_one_approval_every_kind_and_partner_flows(reading):
    reading.approve(reading.send("year.txt", "2024", table=None).plan)
    assert list(reading.types(TABLE).values()) == ["long", "text", "text"]
    long_one = pdf(*([(f"Part {number}",), f"{PAYING} {number}"] for number in range(60)))
    sent = [
        ("acme", "long.pdf", long_one),
        ("acme", "long.md", "".join(f"# {number}\n\n{number}.50\n\n" for number in range(60))),
        ("acme", "long.txt", f"{FIRE} " * 900),
        ("acme", "copy.pdf", long_one),
        ("brio", "long.pdf", long_one),
        ("cask", "a.docx", word(Money=PAYING)),
        ("dune", "a.pptx", deck(Pets=PETS)),
        ("echo", "date.html", "<p>03/04/2024"),
        ("fern", "null.txt", "N/A"),
    ]
    for partner, name, content in sent:
        receipt = reading.send(f"{partner}/{name}", content, partner=partner, table=None)
        assert (name, receipt.status, receipt.table, receipt.rows.quarantined) == (name, "loaded", TABLE, 0)
    assert {"2024", "03/04/2024", "N/A"} <= set(reading.column("text", TABLE))
    assert reading.pipeline.table_state(TABLE).version == 1


def test_documents_beside_tables_go_their_own_way_and_fail_alone(reading):
    given = {"a.csv": sales(1, 3), "b.md": PAYING, "c.pdf": pdf(None), "d.csv": "page,section,text\n1,a,b\n"}
    receipts = reading.ingest(*(reading.write(name, content) for name, content in given.items()), yes=True)
    assert [receipt.status for receipt in receipts[:3]] == ["loaded", "loaded", "failed"]
    assert reading.column("text", TABLE) == [PAYING]
    assert reading.column("sale_id") == [1, 2, 3]


def test_a_new_version_replaces_the_old_even_if_another_name_has_its_bytes(reading):
    reading.load("a.md", PAYING)
    reading.load("b.md", FIRE)
    assert reading.send("a.md", FIRE).status == "loaded"
    assert reading.send("b.md", PETS).status == "loaded"
    assert reading.column("text", TABLE) == [FIRE, PETS]


def test_forget_itself_erases_the_vectors_even_with_no_model(library):
    for partner, text in (("acme", PAYING), ("brio", FIRE), ("cask", PETS)):
        load(library, "a.pdf", text, partner=partner)
    texts(library)
    fire, pets = vector_bytes(library, FIRE), vector_bytes(library, PETS)
    library.approve(library.forget("brio"))
    assert (fire in index_bytes(library), pets in index_bytes(library)) == (False, True)
    library.configure(matching={"embedding_model": None})
    library.approve(library.forget("cask"))
    assert pets not in index_bytes(library)


def test_a_pdf_dropped_into_a_feed_is_found_by_meaning_with_its_page(library):
    library.write("acme/handbook.pdf", pdf(PAYING, PETS, FIRE), library.path / "inbox")
    [feed] = library.pipeline.settings.feeds
    for batch in discovery.watch(library.pipeline, feed, feed.sources[0]).batches:
        run_batch(library.pipeline, batch)
    [plan] = library.pending()
    library.approve(plan)

    asked = "emergency evacuation procedure"
    assert not set(asked.split()) & set(re.findall(r"\w+", FIRE.lower()))
    best = search(library.pipeline, asked, 3)[0]
    assert (best.file.rpartition("/")[2], best.partner, best.page, best.text) == ("handbook.pdf", "acme", 3, FIRE)

import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.matching.lexicon import lexicon_for, read_lexicon
from event_pipeline.matching.matcher import Matcher
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.word_lists import DATA
from event_pipeline_tests.matching.tables import BANDS, OTHER_BANDS, ids, money, outcome, sources, targets

OWN = """# Ours.
[Glass melts] Batches that the furnace has melted.
melt number (code): The batch's identifier. = charge no, schmelze
cullet (number) = Scherben; recycled glass
sand (number): Silica in the batch. = quarzsand
foreman (words): Who ran the shift. = schichtleiter
"""


def add(home, text, name="ours.txt"):
    return home.write(name, text, home.path / "prompts" / "lexicon")


def test_the_packaged_lexicon_is_broad_and_says_who_wrote_it():
    subjects = lexicon_for(None).subjects
    assert len(subjects) >= 400
    assert min(len(subject.fields) for subject in subjects) >= 8
    assert all(path.read_text("utf-8").startswith("# Model-written.") for path in (DATA / "subjects").iterdir())


def test_a_homes_own_subject_is_used_as_soon_as_it_is_saved(home):
    table = targets({"melt_number": ids(1), "cullet": money(40), "sand": money(45), "foreman": BANDS})
    file = sources({"Schichtleiter": OTHER_BANDS, "Quarzsand": money(41), "Schmelze": ids(50), "Scherben": money(44)})
    right = {"Schichtleiter": "foreman", "Quarzsand": "sand", "Schmelze": "melt_number", "Scherben": "cullet"}
    matcher = Matcher(None, home=home.path)
    assert all(column.decision != "map" for column in matcher.match(file, table).columns)
    add(home, "\ufeff" + OWN.replace("\n", "\r\n"), "Ours.TXT")
    assert outcome(matcher.match(file, table)) == {header: ("map", name) for header, name in right.items()}


def test_naming_a_subject_or_a_field_again_adds_to_it(home):
    more = add(home, "[GLASS MELTS]\nSand (number) = silica\nsoda (number) = na2co3\n", "more.txt")
    [subject] = read_lexicon([add(home, OWN), more]).subjects
    assert [field.name for field in subject.fields] == ["melt number", "cullet", "sand", "foreman", "soda"]
    assert subject.fields[2].spellings == (("sand",), ("quarzsand",), ("silica",))
    assert subject.fields[2].description == "Silica in the batch."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sand (number) = silica", "line 1: start with a subject"),
        ("[melts]\n\nsand: silica", "line 3: write a field as"),
        ("[melts]\nsand (weight) = silica", 'line 2: "weight" is not a kind'),
        ("[melts]\nsand (number) = s\xe9".encode("cp1252"), "line 2: this is not UTF-8"),
    ],
)
def test_a_fault_names_its_line_and_loses_no_file(home, text, message):
    home.load("a.csv", "id,price\n1,2.5\n")
    path = add(home, text)
    with pytest.raises(PipelineError, match=f"ours.txt, {message}"):
        home.send("b.csv", "id,prix\n2,3.5\n", partner="birch")
    assert [message in finding.problem for finding in home.doctor() if finding.problem] == [True]
    path.unlink()
    assert home.send("b.csv", "id,prix\n2,3.5\n", partner="birch").status == "loaded"


def test_spellings_that_differ_in_one_word_teach_about_that_word(tmp_path):
    lines = [f"[subject {n}]\nfoo code (code) = bar code, foo code tag\nbaz code (code) = qux\n" for n in "abcd"]
    (path := tmp_path / "l.txt").write_text("".join(lines))
    usage = Usage(read_lexicon([path]))
    assert usage.swaps("foo")["bar"] > 0.7
    assert "baz" not in usage.swaps("foo")
    assert usage.harmlessness("tag") > 0.7 > 0.4 > usage.harmlessness("unseen")

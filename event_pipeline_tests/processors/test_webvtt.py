from decimal import Decimal

import pytest

CAPTIONS = """WEBVTT - A meeting
Kind: captions

STYLE
::cue { color: red }

NOTE Checked by hand,
over two lines.

intro
00:01.500 --> 00:04.250 align:start
<v.loud Zoë O'Neil>Good <b>morning</b>,
R&amp;D: 1 &lt; 2.</v>
\x20
NOTES-2
01:02:03.004 --> 101:00:00.000
<v Ann>Ready?</v>
<v Bo>Yes.

0:0:5.100 --> 0:0:6.000
\x20
One<00:00:05.500><c> word</c>
"""
ROWS = [
    (1, "intro", Decimal("1.5"), Decimal("4.25"), "Zoë O'Neil", "Good morning,\nR&D: 1 < 2."),
    (2, "NOTES-2", Decimal("3723.004"), 363600, "Ann", "Ready?"),
    (2, "NOTES-2", Decimal("3723.004"), 363600, "Bo", "Yes."),
    (3, None, Decimal("5.1"), 6, None, "One word"),
]
COLUMNS = ("cue_number", "cue_id", "start_seconds", "end_seconds", "speaker", "text")


@pytest.fixture(autouse=True)
def attached(home):
    home.configure(processors={"webvtt": {"feed": "inbox"}})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_cues_become_rows(home, encoding, newline):
    home.load("a.vtt", CAPTIONS.replace("\n", newline).encode(encoding))
    assert [tuple(row[name] for name in COLUMNS) for row in home.rows()] == ROWS


def test_a_later_file_may_bring_speakers(home):
    home.load("a.vtt", "WEBVTT\n\n00:01.500 --> 00:02.250\nHello\n")
    home.load("b.vtt", CAPTIONS)
    assert home.column("start_seconds")[:2] == [Decimal("1.5")] * 2
    assert home.column("speaker")[:2] == [None, "Zoë O'Neil"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"WEBVTT\n\n00:01.000 --> 00:02.000\nA\n\n00:03,000 --> 00:04,000\nB\n", "line 6"),
        (b"WEBVTT\n\n00:01.000 --> 00:02.000\nA\n\nstray words\n", "line 6"),
        (b"WEBVTT\n\n00:01.000 --> 00:02.000\n\xe9\n", "UTF-8"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nA\n", "start with WEBVTT"),
    ],
)
def test_no_cue_is_dropped_in_silence(home, content, cause):
    receipt = home.send("a.vtt", content)
    assert receipt.status == "failed" and cause in receipt.reason

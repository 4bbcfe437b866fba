import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline_tests.homes import sales


def run(home, target, source, *flags):
    return CliRunner().invoke(
        main, ["match", str(home.write("t.csv", target)), str(home.write("s.csv", source)), *flags]
    )


def outcome(home, target, source):
    columns = json.loads(run(home, target, source, "--json").stdout)["columns"]
    return {column["source"]: (column["decision"], column["target"]) for column in columns}


def column(header, cell):
    return header + "\n" + "".join(cell.format(n) + "\n" for n in range(13, 25))


def test_targets_are_headers_as_written_or_null(home):
    target, source = sales(1, 20).replace("price", "Price"), sales(30, 20, ",mail", ",a@example.com")
    found = outcome(home, target, source.replace("price", "prix"))
    assert (found["prix"], found["mail"]) == (("map", "Price"), ("new", None))
    assert "s.csv belongs with t.csv." in run(home, target, source).stdout


@pytest.mark.parametrize(
    ("held", "header", "cell", "expected"),
    [
        ("{}", "Size", "{}.5", ("map", "size")),
        ("{}", "Size", "{}XL", ("ask", "size")),
        ("{}", "Taille", "{}XL", ("ask", "size")),
        ("{}", "contact", "a{}@example.com", ("new", None)),
        ("2031-01-{}", "Size", "{}XL", ("ask", "size")),
    ],
)
def test_values_that_do_not_fit_count_against_a_column_without_ruling_it_out(home, held, header, cell, expected):
    assert outcome(home, column("size", held), column(header, cell)) == {header: expected}


def test_the_homes_settings_apply(home):
    target, source = sales(1, 20), sales(30, 20).replace("sold_on", "mail").replace("2025-03-", "a@example.com")
    assert json.loads(run(home, target, source, "--json").stdout)["related"]
    home.configure(matching={"belongs_share": 1, "embedding_model": "./absent"})
    assert not json.loads(run(home, target, source, "--json").stdout)["related"]
    assert '"./absent" could not be loaded' in run(home, target, sales(30, 20).replace("price", "prix")).stdout


def test_an_unreadable_file_is_named(home):
    result = run(home, sales(1, 3), b"%PDF-1.7\n", "--json")
    assert result.exit_code == 1
    assert "s.csv: it is a PDF" in json.loads(result.stdout)["error"]


def test_known_headers_need_no_model_dagster_or_state(home, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENT_PIPELINE_HOME", str(tmp_path / "empty"))
    path = str(home.write("t.csv", sales(1, 20)))
    script = (
        "import sys; from event_pipeline.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
        "sys.exit(' '.join({'dagster', 'onnxruntime', 'sqlalchemy', 'pyiceberg'} & sys.modules.keys()) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, "match", path, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "empty").exists()

import pytest

pytest_plugins = ["pytester"]

SKIPPING = """
import pytest

@pytest.fixture
def program():
    pytest.skip("no program")

def test_by_fixture(program): ...

def test_by_call():
    pytest.skip("no model")

@pytest.mark.skipif(True, reason="no browser")
def test_by_mark(): ...

@pytest.mark.xfail
def test_known_fault():
    assert False
"""


@pytest.mark.parametrize(
    ("ci", "folder", "outcomes"),
    [
        ("true", "core", {"failed": 1, "errors": 3}),
        ("true", "live", {"skipped": 4}),
        ("", "core", {"skipped": 4}),
    ],
)
def test_only_an_unexpected_skip_in_ci_fails(pytester, monkeypatch, ci, folder, outcomes):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    files = {"test_each": SKIPPING, "test_whole": "import pytest\npytest.importorskip('no_such_library')"}
    pytester.makepyfile(**{f"event_pipeline_tests/{folder}/{name}": text for name, text in files.items()})
    result = pytester.runpytest("-p", "event_pipeline_tests.skips", "--continue-on-collection-errors")
    result.assert_outcomes(xfailed=1, **outcomes)
    is_failure = "failed" in outcomes
    assert bool(result.ret) == ("no program. CI does not expect this skip" in result.stdout.str()) == is_failure

from event_pipeline_tests.homes import TABLE, sales

READ = ("changes", TABLE, "--consumer", "mine")


def test_looking_moves_nothing_and_committing_does(cli, home):
    home.load("a.csv", sales(1, 2))

    assert "INSERT" in cli(*READ).stdout
    [first, _] = cli.json(*READ, "--commit")

    assert (first["_action"], first["_is_update"], first["price"]) == ("INSERT", False, "1.25")
    assert cli.json(*READ) == []
    assert [(each["name"], each["status"]) for each in cli.json("consumers")] == [("mine", "current")]


def test_an_output_that_fails_leaves_the_offset(cli, home):
    home.load("a.csv", sales(1, 2))

    cli(*READ, "--commit", "-o", "missing/changes.csv", code=1)

    assert len(cli.json(*READ)) == 2


def test_reset(cli, home):
    home.load("a.csv", sales(1, 2))

    cli(*READ, "--reset", "now")
    assert cli.json(*READ) == []
    cli(*READ, "--reset", "start")
    assert len(cli.json(*READ)) == 2

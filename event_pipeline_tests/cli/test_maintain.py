from event_pipeline_tests.homes import TABLE, sales


def test_it_reports_each_table(cli, home):
    assert "no tables yet" in cli("maintain").output
    home.load("a.csv", sales(1, 5))
    home.load("b.csv", sales(6, 5))

    assert "shop.sales: compacted 2 data files into 1" in cli("maintain", TABLE).output
    result = cli.json("maintain")
    assert [(each["table"], each["files_compacted"]) for each in result["tables"]] == [(TABLE, 0)]
    assert result["cleared"] == {"partition_keys": 0, "partial_files": 0, "lock_files": 0}


def test_a_fault_fails_the_command(cli, home):
    home.load("a.csv", sales(1, 5))
    home.pipeline.lake.catalog.drop_table(TABLE)

    assert "missing from the catalog" in cli("maintain", code=1).output
    assert "There is no table" in cli("maintain", "shop.other", code=1).output

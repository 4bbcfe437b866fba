import pytest

from event_pipeline.integrations.dbt.columns import Use, column_use


@pytest.mark.parametrize(
    ("sql", "names_it", "passes_it_on"),
    [
        ("select PRICE from shop.sales", True, False),
        ("select item as price, 'price' from shop.sales -- price", False, False),
        ("select count(*) from shop.sales", False, False),
        ("select * from shop.sales", False, True),
        ("select * exclude (price) from shop.sales", True, True),
        ("select s.price.net from shop.sales s", True, False),
        ("select o.price, o.* from shop.sales s join other o on s.id = o.id", False, False),
        ("select 1 from shop.sales join other using (price)", True, False),
        ("select item from shop.sales group by item having max(price) > 1", True, False),
        ("select 1 from shop.sales s where exists (select 1 from other o where o.cost = s.price)", True, False),
        ("with a as (select * from shop.sales) select sum(price) from a", True, False),
        ("with a as (select cost as price from shop.sales) select price from a", False, False),
        ("select * from (select * from other union all select s.* from shop.sales s)", False, True),
    ],
)
def test_a_column_is_followed_through_the_sql(sql, names_it, passes_it_on):
    assert column_use(sql, "duckdb", ['"db"."shop"."sales"'], "price") == Use(names_it, passes_it_on)


@pytest.mark.parametrize("sql", ["select from from (", "def model(dbt, session): pass", "select price from elsewhere"])
def test_sql_that_cannot_be_followed_gives_no_verdict(sql):
    assert column_use(sql, "duckdb", ["shop.sales"], "price") is None

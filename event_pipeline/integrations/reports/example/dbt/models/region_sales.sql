select
    region,
    cast(coalesce(sum(units), 0) as bigint) as units,
    cast(coalesce(sum(units * unit_price), 0) as decimal(24, 2)) as revenue
from {{ ref("stg_sales") }}
where region in {{ text_list(var("regions")) }}
group by region

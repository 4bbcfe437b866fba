select
    sales.region,
    rank() over (order by sales.revenue desc) as rank,
    count(*) over () as region_count,
    sales.units,
    sales.revenue,
    sentiment.average_sentiment
from {{ ref("region_sales") }} as sales
left join {{ ref("region_sentiment") }} as sentiment on sentiment.region = sales.region

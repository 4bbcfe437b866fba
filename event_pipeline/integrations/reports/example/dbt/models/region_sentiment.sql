{% set reviews = source("retail", "reviews") %}
{# The first reviews can arrive before the processor has added its column. #}
{% set is_scored = "sentiment" in adapter.get_columns_in_relation(reviews) | map(attribute="name") | map("lower") | list %}

select region, avg({{ "sentiment" if is_scored else "cast(null as double)" }}) as average_sentiment
from {{ reviews }}
group by region

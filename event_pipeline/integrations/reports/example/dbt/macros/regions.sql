{% macro text_list(values) -%}
    ({% for value in values %}'{{ dbt.escape_single_quotes(value) }}', {% endfor %}null)
{%- endmacro %}


{# The run's Dagster partition, or else every region in the settings. #}
{% macro regions_to_build() %}
    {% set partition = env_var("EVENT_PIPELINE_REGION", "") %}
    {{ return([partition] if partition else var("regions")) }}
{% endmacro %}


{% macro products_of(region) %}
    select
        region,
        product,
        cast(coalesce(sum(units), 0) as bigint) as units,
        cast(coalesce(sum(units * unit_price), 0) as decimal(24, 2)) as revenue
    from {{ ref("stg_sales") }}
    where region = '{{ dbt.escape_single_quotes(region) }}'
    group by region, product
{% endmacro %}


{# Also clears a region that now has no sales, or has left the list. #}
{% macro delete_regions_to_build() %}
    {% if is_incremental() %}
        delete from {{ this }}
        where region in {{ text_list(regions_to_build()) }}
            or not coalesce(region in {{ text_list(var("regions")) }}, false)
    {% endif %}
{% endmacro %}

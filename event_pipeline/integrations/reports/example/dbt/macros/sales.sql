{% macro current_sales() %}
    select
        _row_key,
        transaction_id,
        region,
        sold_on,
        product,
        units,
        cast(unit_price as decimal(24, 6)) as unit_price
    from {{ source("retail", "sales") }}
{% endmacro %}


{# Rows of files that were corrected, remapped or unloaded. The model then takes their successors as new. #}
{% macro delete_withdrawn_sales() %}
    {% if is_incremental() %}
        delete from {{ this }}
        where _row_key in (
            select _row_key from (select * from {{ this }} except {{ current_sales() }}) as withdrawn
        )
    {% endif %}
{% endmacro %}

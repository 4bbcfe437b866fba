{{ config(
    materialized="incremental",
    incremental_strategy="append",
    on_schema_change="fail",
    pre_hook="{{ delete_withdrawn_sales() }}"
) }}

select *
from ({{ current_sales() }}) as sale
{% if is_incremental() %}
-- By key and not by time: a rollback brings back rows that were loaded long ago.
where not exists (select 1 from {{ this }} as staged where staged._row_key = sale._row_key)
{% endif %}

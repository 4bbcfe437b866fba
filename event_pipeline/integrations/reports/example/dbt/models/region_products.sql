{{ config(
    materialized="incremental",
    incremental_strategy="append",
    tags=["per_region"],
    pre_hook="{{ delete_regions_to_build() }}"
) }}

{% for region in regions_to_build() %}
{{ products_of(region) }}
{% if not loop.last %}union all{% endif %}
{% endfor %}

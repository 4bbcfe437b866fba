{# Each selects the rows at fault, so that dbt's count of failures is a count of rows. #}

{% test never_repeated(model, column_name) %}
    select *
    from {{ model }}
    qualify count(*) over (partition by {{ column_name }}) > 1 or {{ column_name }} is null
{% endtest %}


{% test within(model, column_name, lowest, highest) %}
    select *
    from {{ model }}
    where {{ column_name }} is null or {{ column_name }} not between {{ lowest }} and {{ highest }}
{% endtest %}


{% test distinct_values_among(model, column_name, allowed) %}
    select *
    from {{ model }}
    where not coalesce({{ column_name }} in {{ text_list(allowed) }}, false)
{% endtest %}


{% test row_count_at_least(model, least) %}
    select count(*) as row_count
    from {{ model }}
    having count(*) < {{ least }}
{% endtest %}


{% test column_count_is(model, expected) %}
    {% set found = adapter.get_columns_in_relation(model) | length if execute else expected %}
    select {{ found }} as column_count
    where {{ found }} <> {{ expected }}
{% endtest %}

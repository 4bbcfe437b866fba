# Written by `event-pipeline dbt sources`, which overwrites any edit.
version: 2
sources:
- name: retail
  tables:
  - name: reviews
    description: Customers' reviews, each with its sentiment once it has been scored.
    config:
      meta: {event_pipeline_table: retail.reviews}
      loaded_at_field: _loaded_at
      freshness:
        warn_after: {count: 26, period: hour}
  - name: sales
    description: One row for each transaction.
    config:
      meta: {event_pipeline_table: retail.sales}
      loaded_at_field: _loaded_at
      freshness:
        warn_after: {count: 26, period: hour}

name: regional_sales
version: "1.0.0"
config-version: 2
profile: event_pipeline

flags:
  send_anonymous_usage_stats: false

models:
  regional_sales:
    +materialized: table

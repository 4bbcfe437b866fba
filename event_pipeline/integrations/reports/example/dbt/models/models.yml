version: 2

models:
  - name: stg_sales
    description: Every transaction that stands in the table. A run adds only the new ones.
    data_tests:
      - row_count_at_least:
          name: sales_have_rows
          arguments: {least: 1}
      - column_count_is:
          name: sales_have_seven_columns
          arguments: {expected: 7}
    columns:
      - name: transaction_id
        data_tests:
          - never_repeated:
              name: transactions_are_unique
      - name: unit_price
        data_tests:
          - within:
              name: prices_are_in_range
              arguments:
                lowest: "{{ var('lowest_price', 0.01) }}"
                highest: "{{ var('highest_price', 10000) }}"
      - name: region
        data_tests:
          # A warning, so that taking a region off the list does not stop the others.
          - distinct_values_among:
              name: regions_are_listed
              arguments:
                allowed: "{{ var('regions') }}"
              config: {severity: warn}

  - name: region_sales
    description: Units and revenue of each listed region that has sales.

  - name: region_sentiment
    description: Each region's average sentiment, over the reviews that have one.
    columns:
      - name: average_sentiment
        data_tests:
          - within:
              name: sentiment_is_in_range
              arguments: {lowest: -1, highest: 1}
              config: {where: average_sentiment is not null}

  - name: region_summary
    description: The regions that have sales, ranked by revenue.
    columns:
      - name: region
        data_tests:
          - never_repeated:
              name: regions_are_ranked_once

  - name: region_products
    description: Units and revenue of each product, built one region at a time.

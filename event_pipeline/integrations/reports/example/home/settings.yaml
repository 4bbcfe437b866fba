reports:
  # The one list: whose files load, whose models build, and who gets a report.
  # Islands has files and a recipient too. Add it here to bring it in.
  regions: &regions [North, South, East, West]
  sender: Sales reports <reports@example.com>
  # With no server, the messages are written to outbox/.
  # smtp: {host: smtp.example.com, user: reports, password: "${SMTP_PASSWORD}"}
  send:
    sales:
      title: Sales to date
      models: [region_summary, region_products]
      figures: SELECT * FROM region_summary
      show:
        Rank: "{rank} of {region_count}"
        Units: "{units:,}"
        Revenue: "€{revenue:,.0f}"
        Average sentiment: "{average_sentiment:+.2f}"
      chart: SELECT region, product, revenue FROM region_products ORDER BY revenue DESC, product
      chart_title: Revenue by product
      chart_format: "€{:,.0f}"
      recipients:
        North: [North team <north@example.com>]
        South: [South team <south@example.com>]
        East: [East team <east@example.com>]
        West: [West team <west@example.com>]
        Islands: [Islands team <islands@example.com>]

feeds:
  - name: sales
    table: retail.sales
    sources: [{uri: inbox/sales, include: *regions}]
  - name: reviews
    table: retail.reviews
    sources: [{uri: inbox/reviews, include: *regions}]

processors:
  sentiment:
    table: retail.reviews
    properties: {column: review}

dbt:
  project: dbt

# With a model, each report gets a commentary from its prompt in prompts/reports/sales/.
# llm: {model: "anthropic:claude-sonnet-5-6"}

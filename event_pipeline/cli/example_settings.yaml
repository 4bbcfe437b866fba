## Every setting is optional. To use one, remove the "# " before it and before its section.
## ${NAME} is filled in from the environment, which keeps secrets out of this file.

## A feed is some watched sources and, optionally, the one table that they fill.
## A file's partner is the first folder under its source, or else the feed's name.
feeds:
  - name: inbox
    sources: [inbox]                  # folders, relative to this file, or s3://bucket/prefix
#   - name: carriers
#     sources: [s3://my-bucket/carriers/]
#     table: logistics.deliveries     # without it, tables are chosen by matching
#     format: semicolons

## How files are laid out is inferred. A named format overrides that for a feed or a partner.
# formats:
#   semicolons:
#     delimiter: ";"
#     encoding: cp1252
#     header_row: 1                   # a line number; 0 means that there is no header
#     null_words: [n/a]
# partners:
#   acme:
#     format: semicolons

## A table's partitioning and sort order can be set or changed at any time.
# tables:
#   logistics.deliveries:
#     partition_by: [_partner, month(delivered_on), "bucket(8, parcel_id)"]
#     sort_by: [delivered_on desc]    # applied by maintenance

## The values from here to `storage` are the defaults.
# matching:
#   belongs_share: 0.6                # the share of columns that must match for a file to belong to a table
#   embedding_model: Xenova/all-MiniLM-L6-v2  # a Hugging Face name, a folder, or null for none

# quarantine:
#   max_share: 0.05                   # with a larger share of bad rows, a file is held

# sensors:
#   interval_seconds: 10
#   quiet_seconds: 5                  # a local file that changed more recently may be half written

# batches:
#   max_files: 2000
#   max_bytes: 4294967296             # 4 GiB

# maintenance:
#   schedule: "17 3 * * *"            # cron, in UTC; null for none
#   keep_snapshots: 100               # `query --as-of` reaches this many commits back,
#   keep_days: 7                      # within this many days
#   keep_versions: 20                 # and `--as-of-version` this many versions
#   hold_days: 14                     # how long a consumer's unread snapshots are kept
#   orphan_hours: 12                  # how long a file that nothing needs is left for running readers
#   batch_days: 30                    # then a finished batch is no longer a Dagster partition

# limits:                             # past these a file is refused
#   file_bytes: 107374182400          # 100 GiB
#   columns: 2000
#   field_bytes: 16777216             # 16 MiB

## By default the ledger, the catalog and the tables are in .event_pipeline/ beside this file.
# storage:
#   ledger: ${LEDGER_URL}             # a SQLAlchemy URL
#   catalog:                          # pyiceberg's catalog properties
#     type: rest
#     uri: https://catalog.example.com
#     token: ${CATALOG_TOKEN}

## A language model can advise on unsure and new columns. It is sent headers and the shapes of values.
# llm:
#   model: anthropic:claude-sonnet-5-6  # or openai:, bedrock:, snowflake: (Cortex REST)
#   send_values: shapes               # true sends five masked rows, and false no values at all

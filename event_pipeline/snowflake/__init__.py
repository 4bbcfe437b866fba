"""What is said to Snowflake: names, DDL, the copy and the link. It knows nothing of the ledger."""

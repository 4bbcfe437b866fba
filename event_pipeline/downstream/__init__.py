"""Tasks, dbt and reports: what follows from a table."""

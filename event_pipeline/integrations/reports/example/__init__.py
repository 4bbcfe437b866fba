"""Sales and reviews from several regions, through dbt to an e-mail for each."""

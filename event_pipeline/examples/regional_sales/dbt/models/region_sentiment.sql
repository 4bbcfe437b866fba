select region, avg(sentiment) as average_sentiment
from {{ source("retail", "reviews") }}
group by region

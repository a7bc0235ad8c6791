# Segments customers by their purchases of the last twelve months. docs/reference/input.md explains it.
# The log has a row for each purchase: customer_id, date and amount.
# To run it each night, copy this file to the configuration folder.
source: purchases.csv
aggregate: |
  SELECT
    customer_id,
    {date} - max(date) AS recency,
    count(*) AS frequency,
    sum(amount) AS spend
  FROM events
  WHERE date <= {date} AND date > {date} - INTERVAL 12 MONTHS
  GROUP BY customer_id
id: customer_id
k: 4..8

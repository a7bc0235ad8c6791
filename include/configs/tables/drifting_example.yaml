# A nightly table. Put a file like this in the configuration folder.
# docs/reference/settings.md lists every key.
source: customers-{date}.csv
id: customer_id
schedule: "0 3 * * *"
k: 2..12
gates:
  missing_jump: 0.05
keep_results: 60

# The nightly comparison, on generated data. These are also the defaults of the trigger form and
# of `dendroflow compare`. docs/reference/mllib.md lists every key.
ks: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
iterations: 10
generated_rows: 20000

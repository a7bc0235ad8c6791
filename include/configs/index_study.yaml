# The nightly index study, as in the paper. These are also the defaults of the trigger form and of
# `dendroflow study`. docs/reference/study.md lists every key.
true_ks: [3, 5, 7]
points_per_cluster: 100
sigma: 0.05
k_min: 3
k_max: 9
linkage: average

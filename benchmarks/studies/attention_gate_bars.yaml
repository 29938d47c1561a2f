# The gates again, on the recipe that the thesis trained with, for one single and one joint mechanism: 10 runs.
title: The gate of field attention, on the BARS recipe
datasets:
  frappe:
    train: $CLICKWISE_DATA/frappe/train.csv
    valid: $CLICKWISE_DATA/frappe/valid.csv
    test: $CLICKWISE_DATA/frappe/test.csv
base:
  data:
    categorical: [user, item, daytime, weekday, isweekend, homework, cost, weather, country, city]
    min_count: 1
  model: {name: deepfm, embedding_dim: 10, hidden: [400, 400, 400], dropout: 0.2, batch_norm: true, init_std: 0.0001}
  train: {batch_size: 4096, lr: 0.001, schedule: plateau, epochs: 100, patience: 2, embedding_l2: 0.05}
grid:
  model.attention.kind: [none, mean, mean_std_concat]
  model.attention.gate: [sigmoid, linear]
seeds: [0, 1]
questions:
  - title: Does the gate matter?
    factor: model.attention.gate
    baseline: sigmoid

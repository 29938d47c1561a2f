# Do the joint mechanisms lose because of the linear gate, and does the ratio matter? 87 runs.
title: Gate and ratio of field attention
datasets:
  frappe:
    train: $CLICKWISE_DATA/frappe/train.csv
    valid: $CLICKWISE_DATA/frappe/valid.csv
    test: $CLICKWISE_DATA/frappe/test.csv
base:
  model.name: deepfm
grid:
  - model.attention.kind: &kinds [none, mean, max, mean_max_concat, mean_max_sum, mean_std_concat, mean_std_sum, bitwise]
    model.attention.gate: [sigmoid, linear]
    model.attention.ratio: 3
  - model.attention.kind: *kinds
    model.attention.gate: sigmoid
    model.attention.ratio: [1, 3, 5]
seeds: [0, 1, 2]
questions:
  - title: Does the gate matter?
    factor: model.attention.gate
    baseline: sigmoid
    by: [model.attention.kind]
  - title: Does the ratio matter?
    factor: model.attention.ratio
    baseline: 3
  - title: Does attention help, with the sigmoid gate?
    factor: model.attention.kind
    where: {model.attention.gate: sigmoid, model.attention.ratio: 3}
  - title: Does attention help, with the linear gate?
    factor: model.attention.kind
    where: {model.attention.gate: linear, model.attention.ratio: 3}

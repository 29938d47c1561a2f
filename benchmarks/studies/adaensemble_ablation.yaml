# AdaEnsemble's ablation table, and its three ways to train the routers: 45 runs.
title: AdaEnsemble's ablations
datasets:
  frappe:
    train: $CLICKWISE_DATA/frappe/train.csv
    valid: $CLICKWISE_DATA/frappe/valid.csv
    test: $CLICKWISE_DATA/frappe/test.csv
base:
  model.name: adaensemble
variants:
  default: {}  # k = 3, with the depth controller and first-order bi-level training.
  k = 1: {model.top_k: 1}
  k = 2: {model.top_k: 2}
  k = 4: {model.top_k: 4}
  all experts gated: {model.top_k: 5}
  ungated ensemble: {model.gated: false}
  dense only: {model.experts: dense}
  cross only: {model.experts: cross}
  polynomial only: {model.experts: polynomial}
  convolution only: {model.experts: convolution}
  attention only: {model.experts: attention}
  no depth controller: {model.depth_controller: false}
  the paper's load targets:
    model.expert_targets: {dense: 0.2, cross: 0.2, polynomial: 0.4, convolution: 0.1, attention: 0.1}
    model.depth_targets: [0.1, 0.2, 0.6, 0.1]
  unrolled training: {train.router_training: unrolled}
  joint training: {train.router_training: joint}
seeds: [0, 1, 2]
questions:
  - title: Which parts of AdaEnsemble matter?
    factor: variant
    baseline: default

# AdaEnsemble and the 13 baselines of its paper, at default settings: 126 runs.
title: AdaEnsemble and its baselines
datasets:
  frappe:
    train: $CLICKWISE_DATA/frappe/train.csv
    valid: $CLICKWISE_DATA/frappe/valid.csv
    test: $CLICKWISE_DATA/frappe/test.csv
  criteo:
    train: $CLICKWISE_DATA/criteo/train.csv
    valid: $CLICKWISE_DATA/criteo/valid.csv
    test: $CLICKWISE_DATA/criteo/test.csv
  avazu:
    train: $CLICKWISE_DATA/avazu/train.csv
    valid: $CLICKWISE_DATA/avazu/valid.csv
    test: $CLICKWISE_DATA/avazu/test.csv
grid:
  model.name: [adaensemble, lr, fm, dnn, wide_deep, deepfm, deep_crossing, dcn, pnn, xdeepfm, autoint,
               fibinet, xdeepint, dcn_v2]
seeds: [0, 1, 2]
questions:
  - title: Does any baseline differ from AdaEnsemble?
    factor: model.name
    baseline: adaensemble

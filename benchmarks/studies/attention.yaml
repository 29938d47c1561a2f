# The attention thesis's 3 base models and 70 cells, at ratio 3 and default training settings: 876 runs.
title: Field attention
datasets:
  frappe:
    train: $CLICKWISE_DATA/frappe/train.csv
    valid: $CLICKWISE_DATA/frappe/valid.csv
    test: $CLICKWISE_DATA/frappe/test.csv
  movielens:
    train: $CLICKWISE_DATA/movielens/train.csv
    valid: $CLICKWISE_DATA/movielens/valid.csv
    test: $CLICKWISE_DATA/movielens/test.csv
  criteo:
    train: $CLICKWISE_DATA/criteo/train.csv
    valid: $CLICKWISE_DATA/criteo/valid.csv
    test: $CLICKWISE_DATA/criteo/test.csv
  avazu:
    train: $CLICKWISE_DATA/avazu/train.csv
    valid: $CLICKWISE_DATA/avazu/valid.csv
    test: $CLICKWISE_DATA/avazu/test.csv
grid:
  model.name: [dnn, deepfm, dcn]
  model.attention.kind: [none, mean, max, mean_max_concat, mean_max_sum, mean_std_concat, mean_std_sum, bitwise]
  model.attention.layer_norm: [false, true]
  model.attention.feed_interaction: [true, false]
seeds: [0, 1, 2]
questions:
  - title: Does attention beat the base model?
    factor: model.attention.kind
    baseline: none
    where: {model.attention.layer_norm: false, model.attention.feed_interaction: true}
  - title: Does layer normalisation help?
    factor: model.attention.layer_norm
    baseline: false
  - title: Does feeding the interaction part help?
    factor: model.attention.feed_interaction
    baseline: false

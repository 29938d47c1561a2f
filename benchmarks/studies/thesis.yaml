# The attention thesis's grid on the four full BARS sets, each model with its BARS recipe: 852 runs.
# The sets are downloaded on first use. Criteo_x1 has 33 million training rows, so plan for a cluster.
title: Field attention on the full BARS sets
datasets:
  frappe: {public: Frappe_x1}
  movielens: {public: MovielensLatest_x1}
  criteo: {public: Criteo_x1}
  avazu: {public: Avazu_x1}
base:
  model.attention.gate: linear  # As the thesis's equations have it. The default is sigmoid.
grid:
  model.name: [dnn, deepfm, dcn]
  model.attention.kind: [none, mean, max, mean_max_concat, mean_max_sum, mean_std_concat, mean_std_sum, bitwise]
  model.attention.layer_norm: [false, true]
  model.attention.feed_interaction: [true, false]
select:
  model.attention.ratio: [1, 3, 5]
seeds: [0]  # As in the thesis. More seeds add intervals, and only the new runs are done.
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

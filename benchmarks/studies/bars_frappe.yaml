# Every model for which BARS (Zhu et al. 2022) publishes a score on Frappe_x1, on the recipe behind that score.
#
#   CLICKWISE_DATA=FOLDER clickwise study benchmarks/studies/bars_frappe.yaml --out bars_frappe
#
# FOLDER/frappe holds train.csv, valid.csv and test.csv. Each comment is the published test AUC.
title: The BARS recipes on Frappe
datasets:
  frappe:
    train: $CLICKWISE_DATA/frappe/train.csv
    valid: $CLICKWISE_DATA/frappe/valid.csv
    test: $CLICKWISE_DATA/frappe/test.csv
seeds: [0]
base:
  data:
    categorical: [user, item, daytime, weekday, isweekend, homework, cost, weather, country, city]
    min_count: 1
  model: {init_std: 0.0001}
  train: {batch_size: 4096, lr: 0.001, schedule: plateau, epochs: 100, patience: 2}
variants:
  lr:  # .9356
    model: {name: lr}
    train.embedding_l2: 0.00001
  fm:  # .9671
    model: {name: fm, embedding_dim: 10}
    train.embedding_l2: 0.000005
  ffm:  # .9786
    model: {name: ffm, embedding_dim: 10}
    train.embedding_l2: 0.000001
  hofm:  # .9742
    model: {name: hofm, embedding_dim: 10, order: 3, shared: false}
    train.epochs: 200
    train.embedding_l2: 0.000001
  afm:  # .9697
    model: {name: afm, embedding_dim: 10, dropout: 0.1, attention_width: 128}
    train.embedding_l2: 0.00001
  dnn:  # .9833
    model: &deep {name: dnn, embedding_dim: 10, hidden: [400, 400, 400], dropout: 0.2, batch_norm: true}
    train.embedding_l2: 0.05
  nfm:  # .9804
    model: {<<: *deep, name: nfm, dropout: 0.4, batch_norm: false}
    train.embedding_l2: 0.0001
  wide_deep:  # .9841
    model: {<<: *deep, name: wide_deep, dropout: 0.6}
    train.embedding_l2: 0.1
  deepfm:  # .9842
    model: {<<: *deep, name: deepfm}
    train.embedding_l2: 0.05
  dcn:  # .9839
    model: {<<: *deep, name: dcn, cross_layers: 3}
    train.embedding_l2: 0.05
  dcn_v2:  # .9845
    model: {<<: *deep, name: dcn_v2, dropout: 0.4, structure: parallel, cross_layers: 4}
    train.embedding_l2: 0.05
  pnn:  # .9841
    model: {<<: *deep, name: pnn, dropout: 0.3, batch_norm: false, product: inner}
    train.embedding_l2: 0.05
  xdeepfm:  # .9845
    model: {<<: *deep, name: xdeepfm, cin: [64]}
    train.embedding_l2: 0.1
  autoint:  # .9831
    model: {name: autoint, embedding_dim: 10, layers: 6, heads: 4, width: 128}
    train.embedding_l2: 0.05
  fibinet:  # .9832
    model: {<<: *deep, name: fibinet, dropout: 0.3, bilinear: all, ratio: 2}
    train.embedding_l2: 0.05
  finalmlp:  # .9861
    model:
      <<: *deep
      name: finalmlp
      dropout: 0.4
      hidden: [400]
      hidden2: [100]
      heads: 5
      gate_hidden: [400]
      context1: [user]
      context2: [item]
    train.embedding_l2: 0.05

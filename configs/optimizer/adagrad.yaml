name: adagrad
lr: 1.0

name: rmsprop
lr: 0.1

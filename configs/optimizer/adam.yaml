name: adam
lr: 0.08

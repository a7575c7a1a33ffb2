name: adam
lr: 0.02

name: adam
lr: 0.12

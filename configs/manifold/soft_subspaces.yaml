name: soft_subspaces

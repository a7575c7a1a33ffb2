name: diagonal_gaussian

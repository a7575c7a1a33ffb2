name: long_matrix

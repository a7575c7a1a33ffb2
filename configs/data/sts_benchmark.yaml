name: sts_benchmark

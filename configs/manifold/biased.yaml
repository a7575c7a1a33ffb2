name: biased

"""Named corpora and benchmarks: where they come from, and how their files are read."""

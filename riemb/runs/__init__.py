"""Settings, the plan that they resolve to, the run folder, and the pipeline between them."""

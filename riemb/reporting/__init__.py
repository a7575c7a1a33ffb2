"""From the runs of a sweep to tables and figures."""

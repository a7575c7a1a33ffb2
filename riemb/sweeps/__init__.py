"""The cells of a sweep, and its tables and figures."""

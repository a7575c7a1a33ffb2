"""Groups documents."""

"""The index: its storage, its changes and its queries."""

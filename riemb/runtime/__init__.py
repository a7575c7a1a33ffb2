"""The devices, the compiler, the optional libraries and the version."""

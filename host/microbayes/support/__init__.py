"""Plumbing that knows nothing of networks: files, signals, Numba and text."""

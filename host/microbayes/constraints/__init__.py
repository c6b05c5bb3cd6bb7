"""Constraint networks: checking and counting configurations, by compiling them as networks."""

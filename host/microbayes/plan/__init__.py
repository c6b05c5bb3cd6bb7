"""Choosing a dtree and its caches for a budget, and turning them into a program."""

"""Dtrees as in Darwiche's "Recursive Conditioning": their sets, and how to build them."""

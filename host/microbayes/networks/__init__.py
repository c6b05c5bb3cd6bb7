"""The network as a plain value, which every later stage takes."""

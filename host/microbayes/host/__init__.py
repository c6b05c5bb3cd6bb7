"""A real MicroPython on this computer, in a heap of a known size: what the RAM promise is tested with."""

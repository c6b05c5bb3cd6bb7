"""An image as users hold it: its bytes, joined to its target's account and to a model that runs it."""

"""Programs: what the interpreter runs, before it is bytes."""

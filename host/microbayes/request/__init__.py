"""What the user asks for: options, the TOML file, and the question that they make of a network."""

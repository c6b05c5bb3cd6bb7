"""What memory buys, and pictures of a plan."""

"""From an image to a board: exporting and flashing."""

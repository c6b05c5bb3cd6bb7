"""From an image to a board: building ubayes, exporting and flashing."""

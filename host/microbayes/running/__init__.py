"""Running images on this computer, with the same code that runs on a board."""

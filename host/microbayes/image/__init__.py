"""The image: programs, tables and names as bytes. docs/image-format.md is its specification."""

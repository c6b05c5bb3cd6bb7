"""The image: programs, tables and names as bytes. docs/internals/image-format.md is its specification."""

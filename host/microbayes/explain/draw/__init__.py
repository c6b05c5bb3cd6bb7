"""Pictures. They need matplotlib, which is the optional extra `plot`."""

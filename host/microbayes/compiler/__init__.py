"""The driver of the pipeline: it repeats planning and encoding until the image fits, or says why none can."""

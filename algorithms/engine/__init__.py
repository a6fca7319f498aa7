"""What the c-means methods run on: tiled samples, the alternating loop, and its starts."""

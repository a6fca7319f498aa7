"""C-means methods that look at a pixel's neighbours."""

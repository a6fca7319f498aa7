"""A reader for each format of image. `raster.open_raster` is the way in to all of them.

Each format's library is imported where it is used, so that a process loads only those of its files.
"""

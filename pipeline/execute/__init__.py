"""Plans a sweep and computes the fits that its run lacks."""

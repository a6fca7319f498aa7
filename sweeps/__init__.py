"""What to try and what to keep: the sweep file, the searches and the selections."""

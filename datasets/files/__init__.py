"""File formats: from the bytes of an image or a table to the values that it stores."""

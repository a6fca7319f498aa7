"""Works on stored runs without their sweeps: joins several, and frees the room that one wastes."""

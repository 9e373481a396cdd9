"""From a checked recipe to batches: planning, running, saving and resuming."""

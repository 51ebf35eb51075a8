"""Everything that adapts a model to a stream."""

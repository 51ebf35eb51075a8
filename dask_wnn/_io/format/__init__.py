"""Models as plain arrays and JSON values. The keys here are the stored format."""

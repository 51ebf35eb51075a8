"""Files, the stored format, and export."""

"""Test-then-train learning over sliding windows. Nothing here imports streamz."""

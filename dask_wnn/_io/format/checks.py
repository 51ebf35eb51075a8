"""Refuse stored state that does not hang together."""


def require(condition: object, what: str) -> None:
    """Refuse stored state that the kernels, which check nothing, could not use."""
    if not condition:
        raise ValueError(f"The stored {what} is inconsistent.")

"""A selector of format 1."""

from .columns import upgrade_schema


def upgrade_selector(state: dict) -> dict:
    return state | {"schema": upgrade_schema(*state["schema"])}

"""The command's options, as the suites see them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    data: Path
    out: Path
    quick: bool
    slow_peers: bool = False

    def pick(self, full, quick):
        """Choose between the value for a full run and that for a smoke test."""
        return quick if self.quick else full

"""Names that keep one project's definitions apart from others in the same code location."""

from typing import NamedTuple

import dagster as dg


class Names(NamedTuple):
    prefix: tuple[str, ...] = ()

    def of(self, name: str) -> str:
        """Return the name of a group, job, schedule or sensor."""
        return "_".join([*self.prefix, name])

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, name])

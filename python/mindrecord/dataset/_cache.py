"""MindSpore's cache server, which mindrecord has no need of."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass
class DatasetCache:
    """Accepted wherever MindSpore takes a `cache`, and ignored. It connects to no server."""

    session_id: int
    size: int = 0
    spilling: bool = False
    hostname: str | None = None
    port: int | None = None
    num_connections: int | None = None
    prefetch_size: int | None = None

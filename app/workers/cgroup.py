"""The memory that Linux allows this container or systemd unit."""

import math
from contextlib import suppress
from pathlib import Path


def memory_limit(root: Path = Path("/")) -> float:
    """In bytes: the lowest limit on this process's control group and those above it."""
    limit = math.inf
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 1 names its controllers, and version 2 does not.
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for each in (Path(group), *Path(group).parents):
                folder = root / "sys/fs/cgroup" / controllers / each.relative_to("/")
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    limit = min(limit, int((folder / name).read_text()))
    return limit

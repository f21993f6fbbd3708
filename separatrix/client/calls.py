"""What every group of `Client`'s methods builds on: typed replies, and lists in pages."""

from __future__ import annotations

from typing import Any, TypeVar

from pydantic import BaseModel

from separatrix.client.transport import Transport
from separatrix.model.display import warn
from separatrix.model.values import Data

Reply = TypeVar("Reply", bound=BaseModel)

PAGE = 200


class Listing(list[Reply]):
    """The first items of a list that the service keeps. `total` counts all of them."""

    total = 0


class Calls:
    transport: Transport

    def _call(
        self,
        kind: type[Reply],
        method: str,
        *path: object,
        data: Data | None = None,
        **details: Any,
    ) -> Reply:
        """The reply's warnings are raised, except for a GET, which only looks up earlier ones."""
        from separatrix.client.uploads import as_upload

        with as_upload(data) as file:
            reply = kind.model_validate(self.transport.call(method, *path, file=file, **details))
        warn(() if method == "GET" else getattr(reply, "warnings", ()))
        return reply

    def _list(
        self, kind: type[Reply], *path: str, limit: int | None = None, **options: Any
    ) -> Listing[Reply]:
        found: Listing[Reply] = Listing()
        while True:
            size = PAGE if limit is None else min(PAGE, limit - len(found))
            page = self.transport.call(
                "GET", *path, options={**options, "limit": size, "offset": len(found)}
            )
            found.extend(map(kind.model_validate, page[path[-1]]))
            found.total = page["total"]
            if len(page[path[-1]]) < size or len(found) == limit:
                return found

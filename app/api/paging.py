"""Lists come a page at a time."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


class Page(BaseModel):
    total: int
    limit: int
    offset: int

"""The parameters that routes share: a model, its version, and a page of a list."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel

ModelName = Annotated[str, Path(openapi_examples={"softmax": {"value": "softmax"}})]
VersionNumber = Annotated[int, Path(ge=1, lt=2**31, openapi_examples={"first": {"value": 1}})]
VersionQuery = Annotated[int | None, Query(ge=1, description="Default: the live one.")]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


class Page(BaseModel):
    total: int
    limit: int
    offset: int

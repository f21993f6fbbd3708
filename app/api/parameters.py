"""The path and query parameters that name a model and its version."""

from typing import Annotated

from fastapi import Path, Query

ModelName = Annotated[str, Path(openapi_examples={"softmax": {"value": "softmax"}})]
VersionNumber = Annotated[int, Path(ge=1, lt=2**31, openapi_examples={"first": {"value": 1}})]
VersionQuery = Annotated[int | None, Query(ge=1, description="Default: the live one.")]

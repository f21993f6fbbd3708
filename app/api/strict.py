"""Routes that change something refuse unknown options, which may be meant to limit the change."""

from pydantic import BaseModel
from starlette.requests import Request

from separatrix.app.api.body import RequestBody
from separatrix.app.api.options import Options, url_fields
from separatrix.models.errors import InvalidInputError


class NoOptions(BaseModel, extra="forbid"):
    pass


async def options_of(request: Request, schema: type[Options]) -> Options:
    """The options of a route that takes no table, from its query, form or JSON."""
    async with RequestBody(request) as payload:
        if payload.is_table:
            raise InvalidInputError(
                "this route takes no file; send options as JSON or in the query"
            )
        # Other routes ignore an empty value. Here an unset shell variable would widen a deletion.
        query = url_fields(request.scope["query_string"], keep_empty=True)
        payload.fields = [*payload.fields, *(pair for pair in query if not pair[1])]
        return payload.small_options(schema)


async def refuse_unread_options(request: Request) -> None:
    """A dependency of every route. One that reads its own options describes them in OpenAPI."""
    if request.method != "GET" and not request.scope["route"].openapi_extra:
        await options_of(request, NoOptions)

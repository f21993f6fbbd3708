"""Whether the service is alive, and whether it can predict."""

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from separatrix.app.api.context import header, scoring_of
from separatrix.app.api.headers import prefers
from separatrix.app.errors import UnavailableError

router = APIRouter(tags=["Health"])


class Status(BaseModel):
    status: str


@router.get("/", response_model=Status)
async def root(request: Request, response: Response) -> Status | Response:
    """KServe's V1 liveness check. A browser is sent on to a page that it can show."""
    if prefers(header(request, b"accept"), "text/html", "application/json"):
        page = "docs" if scoring_of(request).settings.model else "ui/"
        return RedirectResponse(page, headers={"Vary": "Accept"})
    response.headers["Vary"] = "Accept"
    return Status(status="alive")


@router.get("/health")
async def health(request: Request) -> Status:
    """The process answers, and has not been told to stop."""
    if scoring_of(request).stopping:
        raise UnavailableError("the service is stopping")
    return Status(status="ok")


@router.get("/ready")
async def ready(request: Request) -> Status:
    """At least one live model is loaded."""
    await health(request)
    if not await scoring_of(request).catalog.can_predict():
        raise UnavailableError("no model is in service; train one with POST /train")
    return Status(status="ready")

"""Whether the service is alive, and whether it can predict."""

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.requests import Request

from app.api.gateway import service_of
from app.errors import UnavailableError

router = APIRouter(tags=["Health"])


class Status(BaseModel):
    status: str


@router.get("/health")
async def health() -> Status:
    """The process answers."""
    return Status(status="ok")


@router.get("/ready")
async def ready(request: Request) -> Status:
    """At least one live model is loaded."""
    catalog = service_of(request).catalog
    releases = (await catalog.current()).releases
    if not any(release.live and name not in catalog.unusable for name, release in releases.items()):
        raise UnavailableError("no model is in service; train one with POST /train")
    return Status(status="ready")

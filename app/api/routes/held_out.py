"""What a version's held-out predictions say: when it can be trusted, and which labels cannot."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.context import header, service_of
from separatrix.app.api.disconnect import in_helper
from separatrix.app.api.headers import prefers_csv
from separatrix.app.api.openapi import request_body
from separatrix.app.api.parameters import ModelName, Offset, VersionNumber
from separatrix.app.api.strict import options_of
from separatrix.app.errors import NotFoundError
from separatrix.app.inference.evaluating import VersionAndData
from separatrix.app.inference.held_out import held_out_text, names_at, suspects_text
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.held_out import held_out_answers
from separatrix.models.columns.origin import Origin
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.confidence import LEVEL, cuts_of
from separatrix.models.features.matching import label_matcher
from separatrix.models.fields import json_text
from separatrix.models.tables.cells import normalized
from separatrix.models.tables.corrections import Correction
from separatrix.models.wording import quoted
from separatrix.schemas.replies import Corrected, Cuts, HeldOutRows, Suspects

router = APIRouter(tags=["Models"], prefix="/models/{name}/versions/{version}")


class CorrectedRow(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    row: int = Field(ge=1, lt=2**31, description="As `/suspects` and `/held_out` give it.")
    label: Annotated[str, Field(max_length=1000)] | int | bool | None = Field(
        description="It may be a new class. Null takes back a correction that is not yet used."
    )


class CorrectionsRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    corrections: Annotated[list[CorrectedRow], BeforeValidator(json_text)] = []


@router.get("/cuts")
async def get_cuts(request: Request, name: ModelName, version: VersionNumber) -> Cuts:
    """Accuracy against the share of rows answered, and what `target_accuracy` could promise."""
    model = await service_of(request).model(name, version)
    answers = await asyncio.to_thread(held_out_answers, model)
    return Cuts(level=LEVEL, cuts=await asyncio.to_thread(cuts_of, answers) if answers else [])


@router.get("/held_out", response_model=HeldOutRows, responses={200: {"content": {"text/csv": {}}}})
async def get_held_out(
    request: Request,
    name: ModelName,
    version: VersionNumber,
    limit: Annotated[int | None, Query(ge=1, lt=2**31, description="Default: all.")] = None,
    offset: Offset = 0,
    format: Literal["json", "csv"] | None = None,
) -> Response:
    """What the version said of each training row while that was held out, in the table's order."""
    as_csv = format == "csv" if format else prefers_csv(header(request, b"accept"))
    chosen, _ = await _with_table(request, name, version)
    page = slice(offset, limit and offset + limit)
    work = partial(held_out_text, chosen, page, as_csv, service_of(request).settings)
    return Response(
        await in_helper(request, work), media_type="text/csv" if as_csv else "application/json"
    )


@router.get("/suspects", response_model=Suspects)
async def get_suspects(
    request: Request,
    name: ModelName,
    version: VersionNumber,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
    offset: Offset = 0,
) -> Response:
    """The training rows whose label is most likely wrong."""
    service = service_of(request)
    chosen, origin = await _with_table(request, name, version)
    corrected = await asyncio.to_thread(service.store.corrections.of, name, origin)
    page = slice(offset, offset + limit)
    work = partial(suspects_text, chosen, page, corrected, service.settings)
    return Response(await in_helper(request, work), media_type="application/json")


@router.post(
    "/corrections",
    openapi_extra=request_body(
        CorrectionsRequest, lambda subject: {"One row": {"corrections": [subject.labelled_row]}}
    ),
)
async def correct_labels(request: Request, name: str, version: VersionNumber) -> Corrected:
    """Correct training rows' labels. The next `/retrain` stores them as a new revision."""
    service = service_of(request)
    store, since = service.store, await asyncio.to_thread(service.store.registry.last_deletion)
    if not (given := (await options_of(request, CorrectionsRequest)).corrections):
        raise InvalidInputError.at(["corrections"], 'send "corrections", each a row and its label')
    card = await asyncio.to_thread(store.registry.version, name, version)
    assert card.origin
    if not (table := await asyncio.to_thread(store.datasets.trained_on, card.origin)):
        raise NotFoundError(f"the table that version {version} was trained on is not stored here")
    count = (await asyncio.to_thread(store.datasets.get, table.name, table.number)).rows
    labels, new_classes = _labels(given, card, count)
    names, target = list(map(str, labels)), card.origin.target
    if table.appended:  # Otherwise a row's name is its position.
        names = await in_helper(request, partial(names_at, table, list(labels), service.settings))
    made = {
        row: None if label is None else Correction(row=own, column=target, label=label)
        for (row, label), own in zip(labels.items(), names, strict=True)
    }
    await asyncio.to_thread(store.corrections.set, name, table, made, target, since)
    total = len(await asyncio.to_thread(store.corrections.of, name, card.origin))
    return Corrected(corrections=total, new_classes=new_classes)


def _labels(
    given: list[CorrectedRow], card: Card, rows: int
) -> tuple[dict[int, str | None], list[str]]:
    """Each label by position, spelt as its class is, and the labels that are no class yet."""
    assert card.origin
    matcher, gaps = label_matcher(card.classes), card.origin.missing_values
    labels: dict[int, str | None] = {}
    for index, each in enumerate(given):
        place = ["corrections", str(index)]
        if each.row > rows:
            raise InvalidInputError.at(place, f"there is no row {each.row}; the table has {rows:,}")
        label = None if each.label is None else normalized("NFC", str(each.label)).strip()
        if label and (found := matcher.find(label)) is not None:
            label = str(card.classes[found])
        elif label is not None and (not label or label in gaps or "\0" in label):
            raise InvalidInputError.at(place, f"{quoted(label)} cannot be a label")
        labels[each.row - 1] = label
    distinct = filter(None, dict.fromkeys(labels.values()))
    return labels, [label for label in distinct if matcher.find(label) is None]


async def _with_table(request: Request, name: str, number: int) -> tuple[VersionAndData, Origin]:
    service = service_of(request)
    version = await service.stored_version(name, number)
    origin = (await service.executor.load(version)).origin
    data = await asyncio.to_thread(service.store.datasets.trained_on, origin)
    return VersionAndData(version, data), origin

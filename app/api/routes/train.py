"""/train and /jobs."""

import asyncio
from typing import Any

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import Payload, RequestBody
from separatrix.app.api.context import service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.errors import problem_response
from separatrix.app.api.examples import Subject
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.options import Options
from separatrix.app.api.parameters import Limit, ModelName, Offset, Page
from separatrix.app.errors import ConflictError, Problem
from separatrix.app.jobs.spec import JobSpec
from separatrix.app.jobs.submit import Upload
from separatrix.models.errors import InvalidInputError
from separatrix.models.pipeline import PARAMS
from separatrix.schemas.records import Job, JobStatus
from separatrix.schemas.requests import RetrainRequest, TrainRequest

router = APIRouter(tags=["Train"])

WAIT_SECONDS = 80
_ACCEPTED: dict[int | str, Any] = {
    202: {"model": Job, "description": "Still running; follow `Location`."}
}

_EXAMPLES = {
    "Both models on Iris": {},
    "Softmax by gradient descent, until it converges": {
        "name": "iris-descent",
        "algorithm": "softmax",
        "params": {"solver": "gd", "learning_rate": 1, "max_iter": 5000},
    },
    "Softmax on the raw measurements": {
        "name": "iris-raw",
        "algorithm": "softmax",
        "scaling": "none",
    },
    "An RBF SVM with a chosen C": {"name": "iris-svm", "algorithm": "svm", "params": {"C": 10}},
    "A linear SVM, scored on 30 held-out rows": {
        "name": "linear-svm",
        "algorithm": "svm",
        "scaling": "none",
        "test_size": 0.2,
        "seed": 1,
        "params": {"kernel": "linear", "C": 0.5},
    },
    "An RBF SVM with a hard margin": {
        "name": "iris-hard-margin",
        "algorithm": "svm",
        "params": {"C": "inf"},
    },
}


def _retrain_examples(subject: Subject) -> Examples:
    return {"On the same data, kept out of service": {"promote": False}} if subject.dataset else {}


@router.post(
    "/train",
    response_model=Job,
    responses=_ACCEPTED,
    openapi_extra=request_body(
        TrainRequest,
        _EXAMPLES,
        form=TrainRequest,
        shown=("target", "name", "algorithm"),
        table=True,
    ),
)
async def train(request: Request) -> Response:
    """Train a new version of a model, and put it in service unless it is worse.

    For a table of your own, choose the request type `multipart/form-data`, and give `file` and
    `target`. With no table it trains on Iris.
    """
    service = service_of(request)
    # Before the upload is received and stored.
    since = await asyncio.to_thread(service.store.jobs.require_room)
    async with RequestBody(request) as payload:
        options = _options(payload, TrainRequest)
        plan = service.submitter.plan(options, _upload(payload, options))
        spec = await while_caller_waits(request, plan)
    job_id = await asyncio.to_thread(service.store.jobs.submit, spec.model_dump(mode="json"), since)
    return await _reply(request, job_id, spec)


@router.post(
    "/models/{name}/retrain",
    response_model=Job,
    responses=_ACCEPTED,
    openapi_extra=request_body(
        RetrainRequest,
        _retrain_examples,
        form=RetrainRequest,
        shown=("append", "promote"),
        table=True,
    ),
)
async def retrain(request: Request, name: ModelName) -> Response:
    """Train again with a version's whole recipe, and go live unless the result is worse.

    For new rows, choose `multipart/form-data`. The file replaces the model's table, or with
    `append` adds to it.
    """
    service = service_of(request)
    since = await asyncio.to_thread(service.store.jobs.require_room)
    async with RequestBody(request) as payload:
        options = _options(payload, RetrainRequest)
        queuing = service.retrainer.submit(name, options, _upload(payload, options), since)
        job_id, spec = await while_caller_waits(request, queuing)
    return await _reply(request, job_id, spec)


def _upload(payload: Payload, options: TrainRequest) -> Upload | None:
    if payload.has_empty_file and not options.dataset:
        message = "the form's file is empty; choose a file, or name a dataset"
        raise InvalidInputError.at(["file"], message)
    return Upload(payload.content, payload.filename) if payload.is_table else None


async def _reply(request: Request, job_id: str, spec: JobSpec) -> Response:
    service, options = service_of(request), spec.plans[0].request
    wait = (options.tune_seconds or 0) + WAIT_SECONDS if options.wait is None else options.wait
    job = await while_caller_waits(request, service.wait_for(job_id, wait))
    location = {"Location": f"{request.scope['root_path']}/jobs/{job.id}"}
    if job.error and job.code:
        return problem_response(request, Problem(error=job.error, code=job.code), headers=location)
    if job.status == "cancelled":
        return problem_response(
            request, Problem.of(ConflictError("the job was cancelled")), headers=location
        )
    status = 200 if job.finished else 202
    return Response(job.model_dump_json(), status, location, "application/json")


def _options(payload: Payload, schema: type[Options]) -> Options:
    try:
        return payload.small_options(schema)
    except InvalidInputError as error:
        parameters = {name for each in PARAMS.values() for name in each.model_fields}
        for name in sorted(parameters - TrainRequest.model_fields.keys()):
            if error.is_at(name):
                message = f'{name} belongs in params, as in "params": {{"{name}": ...}}'
                raise InvalidInputError.at([name], message) from None
        if error.is_at("file"):
            message = "a file is uploaded and not named, as in curl -F file=@table.csv"
            raise InvalidInputError.at(["file"], message) from None
        raise


class JobPage(Page):
    jobs: list[Job]


@router.get("/jobs")
def list_jobs(
    request: Request, status: JobStatus | None = None, limit: Limit = 20, offset: Offset = 0
) -> JobPage:
    """Newest first."""
    jobs, total = service_of(request).store.jobs.page(status, limit, offset)
    return JobPage(jobs=jobs, total=total, limit=limit, offset=offset)


@router.post("/jobs/{id}/cancel")
def cancel_job(request: Request, id: str) -> Job:
    """Stop a job that has not finished. It publishes nothing."""
    return service_of(request).store.jobs.cancel(id)


@router.get("/jobs/{id}")
def get_job(request: Request, id: str) -> Job:
    """A job's progress, and its versions once it has succeeded."""
    return service_of(request).store.jobs.get(id)

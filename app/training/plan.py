"""A request with every default settled, as the queue stores it."""

from pydantic import BaseModel, ValidationError

from app.errors import InvalidInputError
from app.training.request import TrainRequest
from models.pipeline import PARAMS, Algorithm, AnyParams


class Plan(BaseModel):
    name: str
    algorithm: Algorithm
    request: TrainRequest


class JobSpec(BaseModel):
    plans: list[Plan]


def params_of(algorithm: Algorithm, request: TrainRequest) -> AnyParams:
    schema = PARAMS[algorithm]
    try:
        return schema.model_validate({"random_state": request.seed} | request.params)
    except ValidationError as error:
        raise InvalidInputError.from_pydantic(error, schema.model_fields, ["params"]) from None


def plan_job(request: TrainRequest) -> JobSpec:
    algorithms = [request.algorithm] if request.algorithm else list(PARAMS)
    for algorithm in algorithms:
        params_of(algorithm, request)
    return JobSpec(
        plans=[Plan(name=request.name or a, algorithm=a, request=request) for a in algorithms]
    )

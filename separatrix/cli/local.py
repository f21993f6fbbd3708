"""`predict` with a saved model, and no service."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from separatrix.cli.failure import CommandError
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.predictor import PredictorOptions
from separatrix.models.artifact.writing import Wanted, as_csv, as_fields
from separatrix.models.wording import invalid_options


def score_locally(
    route: str, data: Path | list[Any], options: dict[str, Any], accept: str
) -> bytes:
    """The reply that a service would give."""
    given = {name: value for name, value in options.items() if value is not None}
    if "version" in given:
        raise CommandError("--version is for a model in a service; a saved file is one version")
    file, all_warnings = Path(given.pop("model")), given.pop("all_warnings", False)
    try:
        typed = PredictorOptions.model_validate(given, strict=False)
    except ValidationError as error:
        raise invalid_options(error, PredictorOptions.model_fields) from None
    model = Predictor.load(file)
    wanted = Wanted(route == "predict_proba", typed.on_error == "report", all_warnings)
    if wanted.probabilities:
        model.require_probabilities()
    prediction = model.predict(data, **dict(typed))
    if accept == "text/csv":
        return as_csv(prediction, wanted).encode()
    return to_json({"model": file.name, **as_fields(prediction, wanted)}, inf_nan_mode="null")

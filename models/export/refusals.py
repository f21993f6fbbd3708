"""What each format cannot express, and the options that train a model that it can."""

from collections.abc import Collection

from separatrix.models.artifact import Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.feature import Kind
from separatrix.models.messages import setting
from separatrix.models.svm.model import SVMModel
from separatrix.models.wording import listed

# Coupling an SVM's pairs takes a column for each pair, and a subquery for each class.
MOST_SVM_CLASSES = 12
# A protocol buffer holds less than 2 GB.
MOST_ONNX_VALUES = 200_000_000

_PURPOSE = "to train a model that it can"
_WORDS = {"text": "text", "date": "date", "choices": "list of choices", "sparse": "sparse columns"}


def require_sql_model(model: Predictor) -> None:
    obstacle = None
    for svm in _svms(model):
        if svm.kernel.name != "linear":
            obstacle = f"the {svm.kernel.name} kernel"
        elif svm.n_classes > MOST_SVM_CLASSES:
            obstacle = f"an SVM of more than {MOST_SVM_CLASSES} classes"
    is_auto = model.origin.algorithm == "auto"
    _require(model, "SQL", ("number", "duration", "date", "category"), obstacle, is_auto)


def require_onnx_model(model: Predictor) -> None:
    values = sum(len(svm.support) * (svm.n_features + len(svm.intercept)) for svm in _svms(model))
    obstacle = "support vectors of over 1.6 GB" if values > MOST_ONNX_VALUES else None
    _require(model, "ONNX", ("number", "duration", "category"), obstacle, may_be_svm=False)


def _svms(model: Predictor) -> list[SVMModel]:
    classifiers = [member.classifier for member in model.pipeline.members]
    return [each for each in classifiers if isinstance(each, SVMModel)]


def _require(
    model: Predictor, form: str, kinds: Collection[Kind], in_svm: str | None, may_be_svm: bool
) -> None:
    """`may_be_svm`: whether training again, with fewer columns, could give a refused SVM."""
    others = [feature for feature in model.card.features if feature.kind not in kinds]
    obstacles = [f"the {_WORDS[feature.kind]} in {feature.name}" for feature in others[:5]]
    obstacles += [in_svm] if in_svm else []
    if not obstacles:
        return
    cause, names = f"{form} cannot express {listed(obstacles)}", [each.name for each in others]
    purpose = f"and algorithm=softmax {_PURPOSE}" if in_svm or may_be_svm else _PURPOSE
    if not others:
        remedy = setting("algorithm", "softmax", _PURPOSE)
    elif all(feature.kind == "choices" for feature in others):
        remedy = setting("categorical", [*names], purpose)
    elif len(others) < len(model.card.features) and not any(each.columns for each in others):
        remedy = setting("ignore", [*names], purpose)
    else:
        cause += "; only a model of numbers and categories, each in its own column, is exported"
        raise InvalidInputError.at(["model"], cause)
    raise InvalidInputError.at(["model"], cause, remedy)

"""A model's inputs and outputs as tensors. Each protocol's metadata is made from these."""

from pydantic import BaseModel

from separatrix.app.api.protocols.tensors import Datatype
from separatrix.app.inference.model import ServedModel


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


def inputs_of(model: ServedModel) -> list[TensorMetadata]:
    return [
        TensorMetadata(
            name=feature.name,
            datatype="FP64" if feature.type == "number" else "BYTES",
            shape=[-1, feature.columns] if feature.columns else [-1],
        )
        for feature in model.card.features
    ]


def outputs_of(model: ServedModel) -> list[TensorMetadata]:
    outputs = [TensorMetadata(name="predict", datatype=label_type(model), shape=[-1])]
    if model.pipeline.classifier.has_probabilities:
        shape = [-1, len(model.card.classes)]
        outputs.append(TensorMetadata(name="predict_proba", datatype="FP64", shape=shape))
    return outputs


def label_type(model: ServedModel) -> Datatype:
    return "INT64" if isinstance(model.card.classes[0], int) else "BYTES"

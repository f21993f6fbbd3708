"""The whole ONNX model: its inputs and outputs, and the loop that takes a few rows at a time."""

import json

import numpy as np
from onnx import ModelProto, TensorProto, helper

from separatrix.models.artifact import Predictor
from separatrix.models.export.onnx.classifiers import blend, classify
from separatrix.models.export.onnx.graph import ML_DOMAIN, Graph, unused_names
from separatrix.models.export.onnx.inputs import classifier_input, raw_values
from separatrix.models.names import apart_from

# The first that can split strings.
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(ML_DOMAIN, 2)]
_OUTPUTS = ("label", "probabilities")
_VALUES_AT_ONCE = 2**19
# The square of a larger number may overflow.
_LARGEST = 1e100


def network(model: Predictor) -> ModelProto:
    card, pipeline = model.card, model.pipeline
    names = apart_from([feature.name for feature in card.features], _OUTPUTS)
    g, inputs, columns = Graph(unused_names(names)), [], []
    for name, feature in zip(names, card.features, strict=True):
        kind = TensorProto.DOUBLE if feature.is_quantity else TensorProto.STRING
        inputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
        # One more row, since some operators fail on none.
        filler = [0.0] if feature.is_quantity else np.array(["-"], object)
        columns.append(g.column(raw_values(g, feature, g("Concat", name, filler, axis=0))))
    raw = g("Concat", *columns, axis=1)
    is_refused = g("Greater", g.row_sums(g.doubles(g("Greater", g("Abs", raw), _LARGEST))), 0.0)
    shares = g("Where", is_refused, np.nan, _shares(g, model, raw))
    shares = g("Slice", shares, [0], [-1], [0])

    chosen = g("ArgMax", shares, axis=1, keepdims=0)
    has_probabilities = pipeline.classifier.has_probabilities
    if has_probabilities and (cutoff := pipeline.cutoff) and cutoff.threshold is not None:
        share = g("Gather", shares, cutoff.positive, axis=1)
        reached = g("GreaterOrEqual", share, float(cutoff.threshold))
        chosen = g("Where", reached, cutoff.positive, 1 - cutoff.positive)
    is_text = any(isinstance(label, str) for label in card.classes)
    labels = np.array([*card.classes, np.iinfo(np.int64).min])
    if is_text:
        labels = np.array([*map(str, card.classes), ""], object)
    chosen = g("Where", g("IsNaN", g("Gather", shares, 0, axis=1)), len(card.classes), chosen)
    kind = TensorProto.STRING if is_text else TensorProto.INT64
    outputs = [
        (g("Gather", labels, chosen), helper.make_tensor_value_info("label", kind, ["rows"]))
    ]
    if has_probabilities:
        shape: list[str | int] = ["rows", len(card.classes)]
        info = helper.make_tensor_value_info("probabilities", TensorProto.DOUBLE, shape)
        outputs.append((shares, info))
    graph = g.finished(inputs, outputs)
    result = helper.make_model_gen_version(graph, opset_imports=_OPSETS, producer_name="separatrix")
    helper.set_model_props(result, {"classes": json.dumps(card.classes)})
    return result


def _shares(g: Graph, model: Predictor, raw: str) -> str:
    """Each class's probability or votes. Rows go in parts, so that memory stays within bounds."""
    features, pipeline, n_classes = model.card.features, model.pipeline, len(model.card.classes)
    body, part = Graph(g.names), next(g.names)
    members, held = zip(
        *(
            classify(body, member.classifier, classifier_input(body, features, member, part))
            for member in pipeline.members
        ),
        strict=True,
    )
    shares = (
        members[0] if len(members) == 1 else blend(body, members[0], members[1], pipeline.weight)
    )
    given = helper.make_tensor_value_info(part, TensorProto.DOUBLE, [None, len(features)])
    result = helper.make_tensor_value_info(next(g.names), TensorProto.DOUBLE, [None, n_classes])

    rows = g("Shape", raw, end=1)
    step = g("Min", rows, [max(1, _VALUES_AT_ONCE // max(held))])
    padding = g("Concat", [0, 0], g("Mod", g("Neg", rows), step), [0], axis=0)
    parts = g("Reshape", g("Pad", raw, padding), g("Concat", [-1], step, [len(features)], axis=0))
    scanned = g("Scan", parts, body=body.finished([given], [(shares, result)]), num_scan_inputs=1)
    return g("Slice", g("Reshape", scanned, [-1, n_classes]), [0], rows, [0])

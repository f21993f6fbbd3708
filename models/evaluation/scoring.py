"""A fitted pipeline's answers, beside the true classes."""

from ..base.classifier import Classified
from ..errors import NumericalError
from ..features.samples import Samples
from ..pipeline.pipeline import Cutoff, Pipeline
from .outcome import Outcome


def outcome_of(pipeline: Pipeline, samples: Samples) -> Outcome:
    return to_outcome(pipeline.classify(samples.raw, bags=samples.bags), samples, pipeline.cutoff)


def to_outcome(classified: Classified, samples: Samples, cutoff: Cutoff | None) -> Outcome:
    """A classifier's answers for `samples`, beside their labels."""
    predicted, probabilities = cutoff.apply(classified) if cutoff else classified
    if (predicted < 0).any():
        raise NumericalError("a row is so far from the others that its result overflows")
    positive = cutoff.positive if cutoff else None
    return Outcome(samples.y, predicted, probabilities, len(samples.classes), positive)

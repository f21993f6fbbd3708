"""A fitted pipeline's answers, beside the true classes."""

from separatrix.models.errors import NumericalError
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.features.samples import Samples
from separatrix.models.learning.classifier import Classified
from separatrix.models.pipeline import Cutoff, Pipeline


def outcome_of(pipeline: Pipeline, samples: Samples) -> Outcome:
    return to_outcome(pipeline.classify(samples.raw, bags=samples.bags), samples, pipeline.cutoff)


def to_outcome(classified: Classified, samples: Samples, cutoff: Cutoff | None) -> Outcome:
    """A classifier's answers for `samples`, beside their labels."""
    predicted, probabilities = cutoff.apply(classified) if cutoff else classified
    if (predicted < 0).any():
        raise NumericalError("a row is so far from the others that its result overflows")
    positive = cutoff.positive if cutoff else None
    return Outcome(samples.y, predicted, probabilities, len(samples.classes), positive)

"""What is asked of a training."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..base.learner import Output
from ..base.params import Params
from ..evaluation.metrics import Metric
from ..features.encoder import Scaling
from ..pipeline.pipeline import Algorithm, Cutoff


@dataclass(frozen=True)
class Goal:
    """The algorithms to try, how to choose among them, and the time allowed."""

    params: Mapping[Algorithm, Params]
    """The algorithms to consider. Fields in `model_fields_set` are fixed; others may be tuned."""
    tune: bool = False
    """Without it, two algorithms are compared just as they are given."""
    metric: Metric = "accuracy"
    tune_seconds: float = 20
    time_limit: float = 3600
    """Seconds left for the whole training. The search plans for it, and the caller enforces it."""
    scaling: Scaling = "standard"
    cutoff: Cutoff | None = None
    test_size: float | None = None
    seed: int = 0

    @property
    def moves_threshold(self) -> bool:
        return self.cutoff is not None and self.cutoff.threshold not in (None, 0.5)

    @property
    def output(self) -> Output:
        """What the search needs of a candidate in order to score it."""
        if self.metric == "log_loss" or self.moves_threshold:
            return "probabilities"
        if self.metric == "roc_auc":  # Only two classes have a cutoff.
            return "ranking" if self.cutoff else "probabilities"
        return "classes"

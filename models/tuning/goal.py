"""What is asked of a training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from separatrix.models.fields import BasisName, Metric, Scaling
from separatrix.models.learning.learner import Output
from separatrix.models.learning.params import Params
from separatrix.models.pipeline import Algorithm, Configuration, Cutoff
from separatrix.models.recipe import ThresholdOptions
from separatrix.models.splits import RANDOM, Splitter


@dataclass(frozen=True)
class Goal:
    """The algorithms to try, how to choose among them, and the time allowed."""

    params: Mapping[Algorithm, Params]
    """The algorithms to consider. Fields in `model_fields_set` are fixed; others may be tuned."""
    tune: bool = False
    """Without it, two algorithms are compared just as they are given."""
    metric: Metric = "accuracy"
    tune_seconds: float | None = None
    time_limit: float = math.inf
    """Seconds left for the whole training. The search may take half, and the caller enforces it."""
    scaling: Scaling = "standard"
    keeps_scaling: bool = False
    """Whether it was asked for, so that no basis may replace it."""
    cutoff: Cutoff | None = None
    threshold_rule: ThresholdOptions | None = None
    """What chooses the threshold, once there are held-out predictions."""
    test_size: float | None = None
    all_folds: bool = False
    """Whether even a long table is to have every row held out once."""
    seed: int = 0
    basis: BasisName | Literal["auto"] = "none"
    """With `auto`, the search chooses it, and may blend two algorithms."""
    rank_by: Metric | None = None
    """What the search compares candidates by, if not by `metric`."""
    splitter: Splitter = RANDOM
    live: Sequence[Configuration] = ()
    """The members of the version in service, whose settings a search always tries."""

    @property
    def ranking_metric(self) -> Metric:
        return self.rank_by or self.metric

    @property
    def may_blend(self) -> bool:
        probable = all(params.gives_probabilities for params in self.params.values())
        return self.basis == "auto" and len(self.params) == 2 and probable

    @property
    def moves_threshold(self) -> bool:
        return self.cutoff is not None and self.cutoff.threshold not in (None, 0.5)

    @property
    def output(self) -> Output:
        """What the search needs of a candidate in order to score it."""
        if self.ranking_metric == "log_loss" or self.moves_threshold or self.may_blend:
            return "probabilities"
        if self.metric == "roc_auc":  # Only two classes have a cutoff.
            return "ranking" if self.cutoff else "probabilities"
        return "classes"

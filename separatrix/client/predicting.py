"""`Client`'s methods that score rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack, overload

from separatrix import schemas
from separatrix.model.display import warn
from separatrix.model.values import Array, ColumnT, Data, Frame, FrameT, Rows
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.records import Label
from separatrix.schemas.keywords import PredictKeywords, RemoteExplainKeywords, ScoreKeywords

if TYPE_CHECKING:
    from separatrix.models.artifact.explanation import Explanation


from separatrix.client.calls import Calls

EVERY_REASON = 1000


class Predicting(Calls):
    @overload
    def predict(self, data: Rows, **options: Unpack[PredictKeywords]) -> list[Label | None]: ...
    @overload
    def predict(self, data: Frame[ColumnT], **options: Unpack[PredictKeywords]) -> ColumnT: ...
    @overload
    def predict(self, data: Array, **options: Unpack[PredictKeywords]) -> Any: ...
    def predict(self, data: Any, **options: Unpack[PredictKeywords]) -> Any:
        """Each row's class: a Series for a frame, and otherwise a list.

        It takes the keywords of `Model.predict`. `track=False` keeps made-up rows out of drift
        and the log.
        A list of nothing but strings is a list of texts, and not one row.
        """
        from separatrix.model.frames import labels_like

        reply = self._score("predict", data, options)
        return labels_like(data, reply.get("classes", ()), reply["predictions"])

    @overload
    def predict_proba(
        self, data: Rows, **options: Unpack[PredictKeywords]
    ) -> list[list[float] | None]: ...
    @overload
    def predict_proba(self, data: FrameT, **options: Unpack[PredictKeywords]) -> FrameT: ...
    @overload
    def predict_proba(self, data: Array, **options: Unpack[PredictKeywords]) -> Any: ...
    def predict_proba(self, data: Any, **options: Unpack[PredictKeywords]) -> Any:
        """Each row's probabilities: a frame with a column for each class, or else lists."""
        from separatrix.model.frames import probabilities_like

        reply = self._score("predict_proba", data, options)
        return probabilities_like(data, reply["classes"], reply["probabilities"])

    @overload
    def explain(
        self, data: Rows, n: int = ..., **options: Unpack[RemoteExplainKeywords]
    ) -> list[Explanation | None]: ...
    @overload
    def explain(
        self, data: FrameT, n: int = ..., **options: Unpack[RemoteExplainKeywords]
    ) -> FrameT: ...
    @overload
    def explain(
        self, data: Array, n: int = ..., **options: Unpack[RemoteExplainKeywords]
    ) -> Any: ...
    def explain(
        self, data: Any, n: int = EVERY_REASON, **options: Unpack[RemoteExplainKeywords]
    ) -> Any:
        """The `n` largest effects on each row, with the keywords and result of `Model.explain`."""
        from separatrix.model.frames import explanations_like

        if not n:
            raise InvalidInputError.at(["n"], "n should be greater than 0")
        reply = self._score("predict", data, {**options, "explain": n})
        return explanations_like(data, reply["explanations"])

    @overload
    def confident(self, data: Rows, **options: Unpack[PredictKeywords]) -> list[bool]: ...
    @overload
    def confident(self, data: Frame[ColumnT], **options: Unpack[PredictKeywords]) -> ColumnT: ...
    @overload
    def confident(self, data: Array, **options: Unpack[PredictKeywords]) -> Any: ...
    def confident(self, data: Any, **options: Unpack[PredictKeywords]) -> Any:
        """Whether each row's prediction is sure enough for the model's `target_accuracy`."""
        from separatrix.model.frames import confident_like

        return confident_like(data, self._score("predict", data, options).get("confident"))

    def score(self, data: Data, **options: Unpack[ScoreKeywords]) -> schemas.ProbabilitiesReply:
        """The whole reply of `/predict_proba`, with the version that answered and rows' errors.

        `ids` chooses the input columns to return, `explain` adds so many reasons for each row,
        `top_k` so many of its likeliest classes, and `decision` adds the decision values.
        """
        reply = self._score("predict_proba", data, options)
        return schemas.ProbabilitiesReply.model_validate(reply)

    def _score(self, route: str, data: Data, options: Mapping[str, Any]) -> dict[str, Any]:
        from separatrix.client.scoring import score

        reply = score(self.transport, route, data, dict(options)).as_json()
        warn(Notice(**each) for each in reply["warnings"])
        return reply

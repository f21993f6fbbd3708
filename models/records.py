"""The bases of our Pydantic models."""

from inspect import Signature
from typing import Any, cast

from pydantic import BaseModel, ConfigDict

Label = int | str


class _SignatureOnceBuilt:
    """Without this, `help` and `inspect` would show no fields until the model is first used."""

    def __get__(self, instance: object, model: type[BaseModel]) -> Signature:
        model.model_rebuild()  # This also puts the real signature in this one's place.
        return model.__signature__


class LazyModel(BaseModel, defer_build=True):
    """Builds its validator on first use. A process uses few of them, so it starts sooner."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.__pydantic_complete__:
            cls.__signature__ = cast(Signature, _SignatureOnceBuilt())


class Record(LazyModel):
    """Data that is stored as JSON and shown to users."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

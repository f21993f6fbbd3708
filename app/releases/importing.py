"""Checking a model file from elsewhere before it is stored."""

from pathlib import Path

from separatrix.app.inference.model import ServedModel
from separatrix.app.settings import MB, Settings
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.format import read_artifact
from separatrix.models.errors import ArtifactError, InvalidInputError


def check_import(file: Path, settings: Settings) -> Card:
    """The file's card, if it loads just as it would for serving."""
    try:
        with file.open("rb") as opened:
            artifact = read_artifact(opened, int(settings.max_unpacked_mb * MB))
        card = ServedModel("import", 0, artifact, settings).card
        # The comparison was with another service's version.
        return card.model_copy(update={"comparison": None})
    except ArtifactError as error:
        raise InvalidInputError.at(["file"], f"the file cannot be imported: {error}") from None

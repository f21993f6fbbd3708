"""The catalog of `serve --model`: one file, which is read once."""

import hashlib
import re
import unicodedata
from functools import cache
from pathlib import Path

from separatrix.app.errors import StartupError
from separatrix.app.inference.cache import CarriedBlob, model_cache
from separatrix.app.inference.catalog import Catalog, Routing
from separatrix.app.settings import Settings
from separatrix.app.store.snapshot import Deployment
from separatrix.models.errors import ArtifactError
from separatrix.models.fields import LONGEST_NAME


@cache
def catalog_of(file: Path, settings: Settings) -> Catalog:
    """The file as version 1 of the default model, loaded. Later changes to it have no effect."""
    name, models = name_of(file), model_cache(settings)
    try:
        content = file.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        blob = CarriedBlob(digest, digest, len(content), content=content)
        routing = Routing({name: Deployment(1, None, {1: blob})}, name)
        models.pin({blob.key})
        models.load(routing.choose(name, None))
    except OSError as error:
        raise StartupError(f"cannot serve {str(file)!r}: {error.strerror}") from None
    except ArtifactError as error:
        raise StartupError(f"cannot serve {str(file)!r}: {error}") from None
    return Catalog(routing)


def name_of(file: Path) -> str:
    """The file's stem, as far as a model's name can hold it: `Café (2).zip` gives `Cafe-2`."""
    letters = (c for c in unicodedata.normalize("NFKD", file.stem) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", "".join(letters))
    return name.lstrip("_.-")[:LONGEST_NAME].rstrip("-") or "model"

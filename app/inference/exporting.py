"""A version in the forms that are used elsewhere.

These run in a helper, and import there, so that the serving process never loads their libraries.
"""

from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.model import StoredVersion
from separatrix.app.settings import Settings
from separatrix.models.fields import Dialect
from separatrix.schemas.records import Version


def report_of(stored: StoredVersion, version: Version, settings: Settings) -> tuple[str, str]:
    """The document, and its Content Security Policy."""
    from separatrix.report.document import as_document
    from separatrix.report.markup import POLICY

    return as_document(model_cache(settings).load(stored), version), POLICY


def sql_of(stored: StoredVersion, table: str, dialect: Dialect, settings: Settings) -> str:
    from separatrix.models.export import to_sql

    return to_sql(model_cache(settings).load(stored), table, dialect)


def onnx_of(stored: StoredVersion, settings: Settings) -> bytes:
    from separatrix.models.export import to_onnx

    return to_onnx(model_cache(settings).load(stored))

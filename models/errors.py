"""What the mathematics can refuse. Every message names the cause and, if there is one, the fix."""


class ModelError(ValueError):
    """The data or the parameters allow no model."""


class NotSeparableError(ModelError):
    """A hard margin was asked of classes that overlap."""


class NumericalError(ModelError):
    """The computation left the range of floating-point numbers."""


class ArtifactError(ModelError):
    """A stored model is damaged, inconsistent or of an unknown format."""

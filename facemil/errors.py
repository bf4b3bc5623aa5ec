"""The errors that facemil raises on purpose. Each message is one line that names the cause."""


class FacemilError(Exception):
    """The base of them all."""


class InputError(FacemilError, ValueError):
    """An argument, manifest or corrections file that cannot be used as it is."""


class VideoError(FacemilError):
    """A video that cannot be read."""


class DialogueError(FacemilError):
    """Subtitles or a transcript that cannot be read, or that do not belong together."""


class ModelError(FacemilError):
    """A model that is missing, damaged or out of reach."""


class StoreError(FacemilError):
    """An output folder that cannot be used."""


class Cancelled(FacemilError):
    """The caller asked the run to stop."""

"""Many episodes as one job: their inputs, the store, scheduling and corrections."""

from facemil.corpus.editor import Editor, correct, export_result, forget, load
from facemil.corpus.run import run
from facemil.corpus.schedule import Progress

__all__ = ["Editor", "Progress", "correct", "export_result", "forget", "load", "run"]

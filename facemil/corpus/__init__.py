"""Many episodes as one job: their inputs, the store, scheduling and corrections."""

from facemil.corpus.batch import run
from facemil.corpus.editing import correct
from facemil.corpus.exporting import export_result
from facemil.corpus.latest import load
from facemil.corpus.progress import Progress

__all__ = ["Progress", "correct", "export_result", "load", "run"]

"""Many episodes as one job: their inputs, the store, scheduling and corrections."""

from facemil.corpus.batch import Progress, run
from facemil.corpus.editing import correct
from facemil.corpus.exporting import export_result
from facemil.corpus.latest import load

__all__ = ["Progress", "correct", "export_result", "load", "run"]

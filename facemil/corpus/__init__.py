"""Many episodes as one job: their inputs, the store, scheduling and corrections."""

from facemil.corpus.corrections.commands import correct
from facemil.corpus.latest import export_result, load
from facemil.corpus.run import run
from facemil.corpus.schedule import Progress

__all__ = ["Progress", "correct", "export_result", "load", "run"]

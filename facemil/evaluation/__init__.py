"""Scoring a finished run against labels."""

from facemil.evaluation.scores import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]

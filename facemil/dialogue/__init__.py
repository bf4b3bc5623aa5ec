"""Subtitles say when a line is spoken and a transcript says by whom. Together they give a Dialogue."""

from facemil.dialogue.characters import read_aliases
from facemil.dialogue.lines import Dialogue
from facemil.dialogue.reading import read_dialogue
from facemil.dialogue.subtitles import SUBTITLE_SUFFIXES, Cues
from facemil.dialogue.transcript import TRANSCRIPT_SUFFIXES

__all__ = ["SUBTITLE_SUFFIXES", "TRANSCRIPT_SUFFIXES", "Cues", "Dialogue", "read_aliases", "read_dialogue"]

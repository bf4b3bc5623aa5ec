"""Subtitles say when a line is spoken, and a transcript says by whom. Together they give a Dialogue.

subtitles.py ─► Cues ─ turns.py ─► Turns ─┐
transcripts/ ─► Speeches ─────────────────┴─ alignment.py ─► reading.py ─► Dialogue

speakers.py decides, for both sides, what is a speaker's name, and characters.py gives each character one.
"""

from facemil.dialogue.characters import read_aliases, read_characters
from facemil.dialogue.lines import Dialogue
from facemil.dialogue.reading import read_dialogue
from facemil.dialogue.speakers import is_voice_label, name_key
from facemil.dialogue.subtitles import SUBTITLE_SUFFIXES, Cues
from facemil.dialogue.transcripts import TRANSCRIPT_SUFFIXES

__all__ = [
    "SUBTITLE_SUFFIXES",
    "TRANSCRIPT_SUFFIXES",
    "Cues",
    "Dialogue",
    "is_voice_label",
    "name_key",
    "read_aliases",
    "read_characters",
    "read_dialogue",
]

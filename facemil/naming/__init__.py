"""What people are called: speaking cues, bags and namers."""

"""What users change by hand: the corrections file, how it is applied, and the commands that add to it."""

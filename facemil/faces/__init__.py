"""Detectors, descriptors and their model files."""

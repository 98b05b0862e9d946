"""Measuring the quality of the model and of the labels."""

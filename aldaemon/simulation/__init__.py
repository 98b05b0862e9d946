"""Simulating a project on a labelled corpus, with the workers' learning code and no Redis."""

from aldaemon.simulation.judging import judge
from aldaemon.simulation.runs import load_runs

__all__ = ["judge", "load_runs"]

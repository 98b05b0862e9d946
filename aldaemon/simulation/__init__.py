"""Simulating a project on a labelled corpus, with the workers' learning code and no Redis."""

from aldaemon.simulation.judging import Judgement, Mark, judge, judge_every_rule
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material
from aldaemon.simulation.runs import Run, Step, load_runs, save_runs

__all__ = [
    "Judgement",
    "Mark",
    "Material",
    "Run",
    "Step",
    "judge",
    "judge_every_rule",
    "load_runs",
    "record",
    "save_runs",
]

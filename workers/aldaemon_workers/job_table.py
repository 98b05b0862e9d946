"""Everything that a worker can be told to run. Each takes an artifact's name and a number."""

from collections.abc import Callable

from aldaemon_workers import feature_jobs, round_jobs
from aldaemon_workers.cache import WorkerCache

JOBS: dict[str, Callable[[WorkerCache, str, int], None]] = {
    "fit_space": feature_jobs.fit_the_space,
    "featurise": feature_jobs.featurise,
    "sample_round": round_jobs.sample_round,
    "whole_round": round_jobs.whole_round,
    "train": round_jobs.train,
    "score_part": round_jobs.score_part,
    "conclude": round_jobs.conclude,
    "refit": round_jobs.refit,
}

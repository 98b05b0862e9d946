"""Whether the models in a project's folder have learnt from the labels that it holds now."""

from aldaemon.artifacts.checksum import stated_checksum
from aldaemon.config.project import Project
from aldaemon.ledger import Ledger
from aldaemon.system.locking import is_locked


def why_behind(project: Project, ledger: Ledger, which: str = "last") -> str | None:
    """Explain why the model is out of date. Return None if it is not, or if there is no model."""
    state, path = ledger.progress.state(), project.model(which)
    if not path.exists():
        return None
    if which == "peak":
        # It lacks the later labels by design.
        if not ledger.statistics.revised(state.peak_seq, state.peak_seq).items:
            return None
        return (
            "The peak model is behind the labels: some of those that it was trained on have been "
            "corrected or retracted. It is never retrained, so use the last model instead."
        )
    delivered = state.delivered
    if (
        delivered
        and delivered.checksum == stated_checksum(path)
        and not ledger.statistics.has_more_to_learn(delivered.seq)
    ):
        return None
    advice = (
        "The daemon will retrain it shortly."
        if is_locked(project.lock)
        else "Start the daemon with `aldaemon run` to retrain it."
    )
    return f"The model is behind the labels: it does not reflect their latest changes. {advice}"

"""Whether the models in a project's folder have learnt from the labels that it holds now."""

from aldaemon.artifacts.checksum import stated_checksum
from aldaemon.config.project import Project
from aldaemon.ledger import Ledger
from aldaemon.system.locking import is_locked


def why_behind(project: Project, ledger: Ledger, which: str = "last") -> str | None:
    """A sentence for the user, or None if the model is up to date or there is none."""
    state, path = ledger.progress.state(), project.model(which)
    if not path.exists():
        return None
    if which == "peak":
        # It lacks the later labels by design.
        if not ledger.statistics.revised(state.peak_seq, state.peak_seq).items:
            return None
        return (
            "The peak model is behind the labels: some that it learnt from have since been "
            "corrected or retracted. It is never trained again, so use the last model."
        )
    delivered = state.delivered
    if (
        delivered
        and delivered.checksum == stated_checksum(path)
        and not ledger.statistics.has_more_to_learn(delivered.seq)
    ):
        return None
    way_out = (
        "The daemon will train it again shortly."
        if is_locked(project.lock)
        else "Start the daemon with `aldaemon run` to have it trained again."
    )
    return f"The model is behind the labels that the project holds now. {way_out}"

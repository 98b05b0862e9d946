"""Reading the features that workers have stored, to avoid computing them again."""

from aldaemon.artifacts.manifests import Setup
from aldaemon.artifacts.store import unpack
from aldaemon.config.project import Project
from aldaemon.errors import DamagedArtifact
from aldaemon.learning.corpus import Block, Corpus


def stored_features(project: Project, space: str) -> Corpus | None:
    """Return the pool's features in this space, or None if any are missing."""
    for path in project.artifacts.glob("setup-*"):
        try:
            setup = unpack(path, Setup)
            if setup.space == space:
                names = map(setup.features, setup.shards)
                return Corpus([Block.restore(unpack(project.artifacts / name)) for name in names])
        except DamagedArtifact:
            continue
    return None

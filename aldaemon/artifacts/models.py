"""What a model file holds, for the workers that write one and the programs that load it."""

from pathlib import Path

from aldaemon.artifacts.manifests import Setup
from aldaemon.config.sections import Features
from aldaemon.encoders.locate import locate
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import State
from aldaemon.learning.features import space_state
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.sampling import Embed
from aldaemon.learning.trained import Trained


def model_state(trained: Trained, space: FeatureSpace, setup: Setup, **about: int) -> State:
    return {
        "trained": trained.state(),
        "space": space_state(space),
        "space_name": setup.space,
        "encoder": setup.encoder,
        **about,
    }


def trained_encoder(features: Features, root: Path, digest: str | None) -> Embed | None:
    """The sentence model with this digest. Another one would give wrong results without a sign."""
    if digest is None:
        return None
    from aldaemon.encoders.encoder import Encoder

    files = locate(features, root, digest)
    if files.digest != digest:
        raise AldaemonError(
            f"the sentence model in {files.folder} is not the one that the project was set up with"
        )
    return Encoder(files, features)

"""Check the model of the recipe on standard input, and exit with a message if it cannot work."""

import sys

from aldaemon.config.settings import Recipe
from aldaemon.errors import AldaemonError
from aldaemon.learning.models.imported import check_model

try:
    check_model(Recipe.model_validate_json(sys.stdin.read()))
except AldaemonError as error:
    sys.exit(" ".join(str(error).split()))

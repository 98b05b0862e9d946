"""Settings for the files that a project reads and writes."""

from aldaemon.config.section import Section


class Columns(Section):
    """Which field holds what, where the usual names are not used."""

    id: str | None = None
    text: str | None = None
    label: str | None = None


class Files(Section):
    """What a file cannot say about itself, and the forms in which batches are written."""

"""The report's templates and style sheet. This is a package so that they are installed."""

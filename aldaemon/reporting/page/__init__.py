"""The report's templates and style sheet. A package, so that they are installed."""

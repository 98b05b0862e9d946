"""The daemon: intake, rounds, outbox and supervision."""

"""The immutable files through which the daemon and its workers talk."""

"""`python -m aldaemon`."""

from aldaemon.cli import main

main(prog_name="aldaemon")

"""The commands that change a project: `add`, `resume` and `review --send`."""

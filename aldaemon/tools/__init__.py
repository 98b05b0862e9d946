"""Reads annotation tools' exports and connects to their projects.

Each tool has a line in `config/tools.py` and a folder here. The folder's `exports.py` defines
`FORMAT`, an `ExportFormat`. Its `client.py`, if it has one, defines `Client`, a `ToolClient`.
"""

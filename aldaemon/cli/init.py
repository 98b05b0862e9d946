"""`init`, which creates a project."""

import re
from pathlib import Path
from shlex import quote
from typing import Any

import click
import msgspec

from aldaemon.cli.common import TASKS, set_option
from aldaemon.cli.requests import POOL, import_labels_option
from aldaemon.config.project import Project
from aldaemon.config.tools import connectable
from aldaemon.errors import AldaemonError
from aldaemon.system.disk import write_file, writing


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pool", type=POOL, help="The items to label: a file, or a folder of texts.")
@click.option("--task", type=TASKS, help="The kind of labelling. --tool can supply it.")
@click.option("--name", help="The name in the Redis streams' keys. The default is DIR's name.")
@click.option("--labels", help="The allowed labels, separated by commas. The default allows any.")
@click.option("--id-column", help="The pool's id column, if it is not `id`.")
@click.option(
    "--text-column",
    multiple=True,
    help="The pool's text column, if it is not `text`. Repeat it to join several columns.",
)
@click.option(
    "--show-column", multiple=True, help="Another column for annotators to see. May be repeated."
)
@import_labels_option
@click.option("--tool", type=click.Choice(connectable()), help="Connect to this annotation tool.")
@click.option("--url", help="The tool's address. Put its token in ALDAEMON_TOOL_TOKEN.")
@click.option("--project", "tool_project", help="The project's number or name in the tool.")
@set_option
def init(folder: Path, pool: Path | None, assignments: tuple[str, ...], **options: Any) -> None:
    """Create a new project in DIR.

    Give --pool and --task, or connect to an annotation tool with --tool, --url and --project.
    With --tool and no --pool, the tasks that are already in the tool become the pool.
    """
    from aldaemon.cli.pool_notes import PoolSample, chosen_encoders, imported_answers
    from aldaemon.config.loading import merged, parse_assignments, validated
    from aldaemon.config.settings import Settings
    from aldaemon.config.template import check_holds_no_secret, commented_config
    from aldaemon.formats.options import ReadOptions
    from aldaemon.formats.pools import first_item
    from aldaemon.learning.defaults import for_pool
    from aldaemon.tools.connecting import check_pool

    project = Project(folder.resolve())
    if project.config.exists():
        raise AldaemonError(f"{project.config} already exists; edit it, or choose another folder")
    values = merged(_settings_from_options(project, pool, options), parse_assignments(assignments))
    check_holds_no_secret(values)
    if "connector" in values:
        _complete_from_tool(project, values)
    for key in ("pool", "task"):
        if key not in values:
            raise click.UsageError(f"Missing option '--{key}'.")
    settings = validated(Settings, values, source="init")
    read_options, pool = ReadOptions.of(settings), project.root / settings.pool
    item = first_item(pool, read_options)
    settings = for_pool(settings, item.content_kind)  # refuses features that cannot read this pool
    about_encoders = list(chosen_encoders(project.root, settings))
    sample = PoolSample(pool, read_options)
    sample.check_shown_columns()
    check_pool(settings, project.root)
    project.root.mkdir(parents=True, exist_ok=True)
    project.make_folders()
    if options["import_labels"]:
        about_answers = list(imported_answers(pool, read_options, folder / "labelled"))
    else:
        about_answers = list(sample.uncounted_answers(folder))
    write_file(project.config, commented_config(values).encode())
    click.echo(f"Wrote {folder / 'aldaemon.toml'}.")
    click.echo(f"Start the project with: aldaemon run {quote(str(folder))}")
    if not settings.connector:
        click.echo(f"Batches will appear in {folder}/batches. Save answers in {folder}/labelled.")
    unsent = sample.unsent_columns(has_tool=bool(settings.connector))
    for note in (*about_encoders, *unsent, *sample.repeated_texts(), *about_answers):
        click.echo(note)


def _settings_from_options(
    project: Project, pool: Path | None, options: dict[str, Any]
) -> dict[str, Any]:
    def present(**values: object) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value}

    if pool:
        pool = pool.resolve()
        pool = pool.relative_to(project.root) if pool.is_relative_to(project.root) else pool
    texts = list(options["text_column"])
    return present(
        name=options["name"] or re.sub(r"[^\w.-]+", "-", project.root.name).strip("-.")[:64],
        task=options["task"],
        pool=pool and str(pool),
        labels=[label.strip() for label in (options["labels"] or "").split(",") if label.strip()],
        columns=present(
            id=options["id_column"],
            text=texts[0] if len(texts) == 1 else texts,
            show=list(options["show_column"]),
        ),
        connector=present(
            kind=options["tool"], url=options["url"], project=options["tool_project"]
        ),
    )


def _complete_from_tool(project: Project, values: dict[str, Any]) -> None:
    from aldaemon.config.loading import validated
    from aldaemon.config.sections import Connector
    from aldaemon.tools.connecting import describe, existing_items

    connector = validated(Connector, values["connector"], source="init: connector")
    described = describe(connector, project.root, values.get("task"))
    values["task"] = described.task
    if described.labels:
        values.setdefault("labels", list(described.labels))
    if "pool" not in values:
        values["pool"] = "pool.jsonl"
        if (path := project.root / "pool.jsonl").exists():
            raise AldaemonError(f"{path} already exists; name it with --pool, or move it away")
        project.root.mkdir(parents=True, exist_ok=True)
        with writing(path) as file:
            for item in existing_items(connector, project.root, described.task):
                file.write(msgspec.json.encode(item.record()) + b"\n")
            if not file.tell():
                raise AldaemonError("the tool's project holds no tasks; name a file with --pool")

"""Handles Label Studio's two kinds of token, and pages through its tasks."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from aldaemon.config.sections import Connector
from aldaemon.tools.http import Api, Query, Unauthorised
from aldaemon.tools.protocol import Access, RejectedRecord


class Prediction(Struct):
    model_version: str | None = None


class Task(Struct):
    id: int
    updated_at: datetime
    data: dict[str, Any] = {}
    annotations: list[dict[str, Any]] = []
    predictions: list[Prediction] = []


class _Page(Struct):
    total: int
    tasks: list[Task]


class _Access(Struct):
    access: str


class LabelStudioApi(Api):
    def __init__(self, connector: Connector, access: Access) -> None:
        super().__init__("Label Studio", connector, access)
        token = access.token
        self._project = connector.project
        # A personal access token is a JWT, which must be exchanged for short-lived tokens.
        self._personal = token if token.count(".") == 2 else None
        if not self._personal:
            self.headers["Authorization"] = f"Token {token}"

    def request(self, method: str, path: str, body: object = None, query: Query = None) -> bytes:
        if self._personal and path != "/api/token/refresh":
            if self.headers:
                with suppress(Unauthorised):
                    return super().request(method, path, body, query)
            self._refresh()
        return super().request(method, path, body, query)

    def _refresh(self) -> None:
        self.headers.clear()
        try:
            bought = self.call("POST", "/api/token/refresh", _Access, {"refresh": self._personal})
        except RejectedRecord as error:
            raise Unauthorised(str(error)) from None
        self.headers["Authorization"] = f"Bearer {bought.access}"

    def newest(self) -> _Page:
        """Fetch the task that changed last, and the number of tasks."""
        return self._page([], "-tasks:updated_at", page_size=1, include="id,updated_at")

    def tasks(self, since: datetime | None) -> list[Task]:
        return list(self._all(since, page_size=200, fields="all", resolve_uri="false"))

    def times(self, since: datetime | None) -> dict[int, datetime]:
        """Fetch when each task last changed, which costs the tool far less than whole tasks."""
        tasks = self._all(since, page_size=2000, include="id,updated_at")
        return {task.id: task.updated_at for task in tasks}

    def _all(self, since: datetime | None, **options: str | int) -> Iterator[Task]:
        """Page by id, since numbered pages would shift during edits and miss tasks."""
        filters, last = [], 0
        if since:
            moment = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            filters.append(_filter("updated_at", "greater_or_equal", "Datetime", moment))
        while True:
            after = _filter("id", "greater", "Number", last)
            page = self._page([*filters, after], "tasks:id", **options)
            yield from page.tasks
            if len(page.tasks) >= page.total or not page.tasks or page.tasks[-1].id <= last:
                return
            last = page.tasks[-1].id

    def _page(self, filters: list[dict[str, Any]], ordering: str, **options: str | int) -> _Page:
        query = {"filters": {"conjunction": "and", "items": filters}, "ordering": [ordering]}
        return self.get(
            "/api/tasks", _Page, project=self._project, query=json.dumps(query), **options
        )


def _filter(field: str, operator: str, kind: str, value: object) -> dict[str, Any]:
    return {"filter": f"filter:tasks:{field}", "operator": operator, "type": kind, "value": value}

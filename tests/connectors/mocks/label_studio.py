"""One Label Studio project. Its payloads are captured ones with other values put in."""

import itertools
import json
from datetime import UTC, datetime
from xml.etree import ElementTree

from tests.connectors.mocks.server import MockServer, route, sample

TOKENS = ["legacy-token-1", "legacy-token-2"]
PERSONAL_TOKEN = "header.refresh.signature"
_TASK = sample("label-studio/single/api-tasks-page1.json")["tasks"][0]


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class MockLabelStudio(MockServer):
    largest_page = 3

    def __init__(self):
        super().__init__()
        self.tasks = {}
        self.access = "access-0"
        self._ids = itertools.count(1000)

    def admits(self, request):
        allowed = [f"Token {token}" for token in TOKENS] + [f"Bearer {self.access}"]
        return request.path == "/api/token/refresh" or request.headers["Authorization"] in allowed

    @route("POST", "/api/token/refresh")
    def refresh(self, request):
        if request.body["refresh"] != PERSONAL_TOKEN:
            return 401, {"detail": "Token is invalid"}
        return {"access": self.access}

    @route("POST", "/api/projects/")
    def create(self, request):
        view = ElementTree.fromstring(request.body["label_config"])
        field = view[0].get("value").removeprefix("$")
        controls = {
            tag.get("name"): {
                "type": tag.tag,
                "to_name": [tag.get("toName")],
                "inputs": [{"type": "Text", "valueType": None, "value": field}],
                "labels": [option.get("value") for option in tag],
            }
            for tag in view
            if tag.get("toName")
        }
        self.project = request.body | {
            "id": 1,
            "parsed_label_config": controls,
            "data_types": {tag.get("value")[1:]: "Text" for tag in view.iter("Text")},
            "model_version": "",
            "sampling": "Sequential sampling",
            "show_instruction": False,
        }
        return self.project

    @route("GET", "/api/projects/1/")
    def settings(self, request):
        return self.project

    @route("PATCH", "/api/projects/1/")
    def change(self, request):
        versions = {p["model_version"] for t in self.tasks.values() for p in t["predictions"]}
        if "model_version" in request.body and request.body["model_version"] not in versions:
            return 400, {"detail": "Model version doesn't exist"}
        self.project |= request.body
        return self.project

    @route("POST", "/api/projects/1/import")
    def bring_in(self, request):
        for key in self.project["data_types"]:
            if any(key not in task["data"] for task in request.body):
                return 400, {"validation_errors": [f'"{key}" key is expected in task data']}
        made = [next(self._ids) for _ in request.body]
        for key, task in zip(made, request.body, strict=True):
            fresh = {"id": key, "annotations": [], "predictions": [], "updated_at": _now()}
            self.tasks[key] = _TASK | fresh | task
            for prediction in task.get("predictions", ()):
                self.project["model_version"] = (
                    self.project["model_version"] or prediction["model_version"]
                )
        return 201, sample("label-studio/single/api-import-response.json") | {"task_ids": made}

    @route("GET", "/api/tasks")
    def listing(self, request):
        tasks = list(self.tasks.values())
        size = int(request.query["page_size"])
        if "query" in request.query:
            size = min(size, self.largest_page)
            query = json.loads(request.query["query"])
            for rule in query["filters"]["items"]:
                if rule["filter"] == "filter:tasks:id":
                    tasks = [task for task in tasks if task["id"] > rule["value"]]
                else:
                    tasks = [task for task in tasks if task["updated_at"] >= rule["value"]]
            (order,) = query["ordering"]
            tasks.sort(key=lambda task: task[order.split(":")[1]], reverse=order[0] == "-")
        if request.query.get("fields") != "all":
            tasks = [{key: t[key] for key in request.query["include"].split(",")} for t in tasks]
        return {"total": len(tasks), "tasks": tasks[:size]}

    @route("GET", "/api/projects/1/next/")
    def next_task(self, request):
        waiting = [task for task in self.tasks.values() if not task["annotations"]]
        if self.project["sampling"] == "Uncertainty sampling":
            version = self.project["model_version"]
            waiting.sort(
                key=lambda task: min(
                    (p["score"] for p in task["predictions"] if p["model_version"] == version),
                    default=float("inf"),
                )
            )
        return waiting[0]

    @route("POST", "/api/predictions/")
    def predict(self, request):
        self.tasks[request.body["task"]]["predictions"].append(request.body)
        self.tasks[request.body["task"]]["updated_at"] = _now()
        return 201, request.body

    @route("POST", r"/api/tasks/(\d+)/annotations/")
    def annotate(self, request, key):
        task = self.tasks[int(key)]
        user = 1 + TOKENS.index(request.headers["Authorization"].split()[1])
        fresh = {"id": next(self._ids), "completed_by": user, "updated_at": _now()}
        task["annotations"].append(_TASK["annotations"][0] | fresh | request.body)
        task["updated_at"] = _now()
        return 201, task["annotations"][-1]

    def _annotation(self, key):
        for task in self.tasks.values():
            for annotation in task["annotations"]:
                if annotation["id"] == int(key):
                    task["updated_at"] = annotation["updated_at"] = _now()
                    return task, annotation
        raise KeyError(key)

    @route("PATCH", r"/api/annotations/(\d+)/")
    def edit(self, request, key):
        self._annotation(key)[1].update(request.body)

    @route("DELETE", r"/api/annotations/(\d+)/")
    def take_back(self, request, key):
        task, annotation = self._annotation(key)
        task["annotations"].remove(annotation)

    @route("POST", r"/api/tasks/(\d+)/drafts")
    def draft(self, request, key):
        self.tasks[int(key)] |= {"drafts": [request.body], "updated_at": _now()}

    @route("DELETE", r"/api/tasks/(\d+)/")
    def delete(self, request, key):
        del self.tasks[int(key)]

"""One Label Studio project. Its payloads are captured ones with other values put in."""

import itertools
import json
import re
from xml.etree import ElementTree

from tests.tools.mocks.server import NO_CONTENT, MockServer, now, route, sample

TOKENS = ["legacy-token-1", "legacy-token-2"]
PERSONAL_TOKEN = "header.refresh.signature"
_TASK = sample("label-studio/single/api-tasks-page1.json")["tasks"][0]


def _parsed(view):
    tags = {tag.get("name"): tag for tag in view.iter()}
    return {
        name: {
            "type": tag.tag,
            "to_name": tag.get("toName").split(","),
            "inputs": [
                {
                    "type": tags[shown].tag,
                    "valueType": tags[shown].get("valueType"),
                    "value": tags[shown].get("value").lstrip("$"),
                }
                for shown in tag.get("toName").split(",")
            ],
            "labels": list(
                {one.get("alias") or one.get("value"): 0 for one in tag.findall(".//*")}
            ),
        }
        for name, tag in tags.items()
        if tag.get("toName")
    }


def _holds(data, path):
    first, _, rest = path.partition(".")
    return data.get(first) is not None and (not rest or _holds(data[first], rest))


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
        self.project = {
            "id": 1,
            "created_at": now(),
            "organization": 1,
            "model_version": "",
            "sampling": "Sequential sampling",
            "show_instruction": False,
        }
        return 201, self.change(request)

    @route("GET", "/api/current-user/whoami")
    def me(self, request):
        return {"id": 1 + TOKENS.index(request.headers["Authorization"].split()[1])}

    @route("DELETE", r"/api/organizations/1/memberships/\d+/")
    def remove_member(self, request):
        return NO_CONTENT  # their annotations stay

    @route("POST", "/api/labels/bulk")
    def rename(self, request):
        works = [work for task in self.tasks.values() for work in task["annotations"]]
        values = [part["value"] for work in works for part in work["result"]]
        renamed = [value for value in values if value.get("choices") == request.body["old_label"]]
        for value in renamed:
            value["choices"] = request.body["new_label"]
        return {"annotations_updated": len(renamed)}

    @route("GET", "/api/projects/1/")
    def settings(self, request):
        return self.project

    @route("PATCH", "/api/projects/1/")
    def change(self, request):
        versions = {p["model_version"] for t in self.tasks.values() for p in t["predictions"]}
        if "model_version" in request.body and request.body["model_version"] not in versions:
            return 400, {"detail": "Model version doesn't exist"}
        self.project |= request.body
        if config := request.body.get("label_config"):
            self.project["parsed_label_config"] = _parsed(ElementTree.fromstring(config))
        return self.project

    @route("POST", "/api/projects/1/import")
    def bring_in(self, request):
        named = ElementTree.fromstring(self.project["label_config"]).findall(".//*[@name][@value]")
        for key in (
            key for tag in named for key in re.findall(r"\$([\w.]+)", tag.get("value"))[:1]
        ):
            if not all(_holds(task["data"], key) for task in request.body):
                return 400, {"validation_errors": [f'"{key}" key is expected in task data']}
        made = [next(self._ids) for _ in request.body]
        for key, task in zip(made, request.body, strict=True):
            fresh = {"id": key, "annotations": [], "predictions": [], "updated_at": now()}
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
        return {key: waiting[0][key] for key in ("id", "data")}

    @route("POST", "/api/predictions/")
    def predict(self, request):
        self.tasks[request.body["task"]]["predictions"].append(request.body)
        self.tasks[request.body["task"]]["updated_at"] = now()
        return 201, request.body

    @route("POST", r"/api/tasks/(\d+)/annotations/")
    def annotate(self, request, key):
        task = self.tasks[int(key)]
        user = 1 + TOKENS.index(request.headers["Authorization"].split()[1])
        fresh = {"id": next(self._ids), "completed_by": user, "updated_at": now()}
        task["annotations"].append(_TASK["annotations"][0] | fresh | request.body)
        task["updated_at"] = now()
        return 201, task["annotations"][-1]

    def _annotation(self, key):
        for task in self.tasks.values():
            for annotation in task["annotations"]:
                if annotation["id"] == int(key):
                    task["updated_at"] = annotation["updated_at"] = now()
                    return task, annotation
        raise KeyError(key)

    @route("PATCH", r"/api/annotations/(\d+)/")
    def edit(self, request, key):
        annotation = self._annotation(key)[1]
        annotation.update(request.body)
        return annotation

    @route("DELETE", r"/api/annotations/(\d+)/")
    def take_back(self, request, key):
        task, annotation = self._annotation(key)
        task["annotations"].remove(annotation)
        return NO_CONTENT

    @route("POST", r"/api/tasks/(\d+)/drafts")
    def draft(self, request, key):
        self.tasks[int(key)] |= {"drafts": [request.body], "updated_at": now()}
        return 201, request.body

    @route("DELETE", r"/api/tasks/(\d+)/")
    def delete(self, request, key):
        del self.tasks[int(key)]
        return NO_CONTENT

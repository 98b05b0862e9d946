"""One doccano project. Its payloads are captured ones with other values put in."""

import io
import itertools
import json
import zipfile
from collections import Counter

from tests.tools.mocks.server import NO_CONTENT, MockServer, now, route, sample

USERS = {"key-1": "admin", "key-2": "second"}
_IDS = {"admin": 1, "second": 2}
_EXAMPLE = sample("doccano/spans/api-examples-confirmed.json")["results"][0]
_LABEL = sample("doccano/single/api-labels-item3.json")[0]
_TYPE = sample("doccano/single/api-label-types.json")[0]
_PROJECT = "/v1/projects/1"
_ONE = rf"{_PROJECT}/examples/(\d+)"


def _user(request):
    return USERS.get(request.headers["Authorization"].removeprefix("Token "))


class MockDoccano(MockServer):
    """Version 1.8.4."""

    largest_page = 3

    def __init__(self):
        super().__init__()
        self.examples, self.types = {}, {}
        self.labels = {}  # by example and user
        self.confirmed = set()  # of example and user
        self.members = {1: "admin"}
        self.accounts = dict(_IDS)
        self._ids = itertools.count(1)

    def delete_second_account(self):
        """Only doccano's admin pages can do this, and all the user's work goes with it."""
        with self.lock:
            del self.accounts["second"], self.members[2]
            self.labels = {key: found for key, found in self.labels.items() if key[1] != "second"}
            self.confirmed = {key for key in self.confirmed if key[1] != "second"}

    def admits(self, request):
        return _user(request) is not None

    def _visible(self, user):
        return list(USERS.values()) if self.project["collaborative_annotation"] else [user]

    def _is_confirmed(self, key, user):
        return any((key, each) in self.confirmed for each in self._visible(user))

    def _labels(self, key, user):
        return [label for u in self._visible(user) for label in self.labels.get((key, u), ())]

    def _listed_for(self, user):
        return self.examples

    def _example(self, key, request):
        return self.examples[key] | {"is_confirmed": self._is_confirmed(key, _user(request))}

    @route("POST", "/v1/projects")
    def create(self, request):
        self.project = request.body | {"id": 1, "created_at": now()}
        return 201, self.project

    @route("GET", _PROJECT)
    def settings(self, request):
        return self.project

    @route("PATCH", _PROJECT)
    def change(self, request):
        self.project |= request.body
        return self.project

    @route("GET", "/v1/roles")
    def roles(self, request):
        return [{"id": 2, "name": "annotator"}]

    @route("GET", "/v1/users")
    def users(self, request):
        return [{"id": key, "username": name} for name, key in self.accounts.items()]

    @route("GET", "/v1/me")
    def me(self, request):
        return {"id": 2}

    @route("POST", f"{_PROJECT}/members")
    def add_member(self, request):
        self.members[2] = "second"
        return 201, request.body

    @route("GET", f"{_PROJECT}/members")
    def list_members(self, request):
        roles = {1: "project_admin", 2: "annotator"}
        return [{"id": key, "user": key, "rolename": roles[key]} for key in self.members]

    @route("DELETE", f"{_PROJECT}/members")
    def remove_members(self, request):
        self.members = {key: n for key, n in self.members.items() if key not in request.body["ids"]}
        return NO_CONTENT

    @route("POST", rf"{_PROJECT}/\w+-types")
    def add_type(self, request):
        key = next(self._ids)
        self.types[key] = _TYPE | request.body | {"id": key}
        return 201, self.types[key]

    @route("GET", rf"{_PROJECT}/\w+-types")
    def list_types(self, request):
        return list(self.types.values())

    @route("GET", f"{_PROJECT}/metrics/member-progress")
    def progress(self, request):
        done = Counter(user for key, user in self.confirmed if key in self.examples)
        progress = [{"user": user, "done": done[user]} for user in {*done, *self.members.values()}]
        progress.sort(key=lambda each: each["user"])
        return {"total": len(self.examples), "progress": progress}

    @route("GET", rf"{_PROJECT}/metrics/\w+-distribution")
    def distribution(self, request):
        names = [each["text"] for each in self.types.values()]
        counts = {user: dict.fromkeys(names, 0) for user in self.members.values()}
        for (_, user), found in self.labels.items():
            for each in found:
                if user not in counts:
                    return 500, b"<h1>Server Error (500)</h1>"
                counts[user][self.types[each["label"]]["text"]] += 1
        return counts

    @route("POST", f"{_PROJECT}/examples")
    def add(self, request):
        key = next(self._ids)
        stored = {"id": key, "text": request.body["text"].strip()}
        self.examples[key] = _EXAMPLE | request.body | stored
        return 201, self._example(key, request)

    @route("GET", f"{_PROJECT}/examples")
    def listing(self, request):
        query = request.query
        found = [self._example(key, request) for key in self._listed_for(_user(request))]
        if "confirmed" in query:
            found = [e for e in found if e["is_confirmed"] == (query["confirmed"] == "true")]
        if "ordering" in query:
            found.sort(key=lambda each: each[query["ordering"]])
        size = self.largest_page if "offset" in query else int(query["limit"])
        results = found[int(query.get("offset", 0)) :][:size]
        return {"count": len(found), "next": "http://elsewhere.invalid/", "results": results}

    @route("GET", _ONE)
    def one(self, request, key):
        return self._example(int(key), request) if int(key) in self.examples else (404, {})

    @route("PATCH", _ONE)
    def patch(self, request, key):
        self.examples[int(key)] |= request.body
        return self.one(request, key)

    @route("DELETE", _ONE)
    def delete(self, request, key):
        del self.examples[int(key)]
        self.labels = {whose: found for whose, found in self.labels.items() if whose[0] != int(key)}
        self.confirmed = {whose for whose in self.confirmed if whose[0] != int(key)}
        return NO_CONTENT

    @route("GET", f"{_ONE}/(?:categories|spans)")
    def list_labels(self, request, key):
        return self._labels(int(key), _user(request))

    @route("POST", f"{_ONE}/(?:categories|spans)")
    def add_label(self, request, key):
        label = _LABEL | request.body | {"user": _IDS[_user(request)]}
        self.labels.setdefault((int(key), _user(request)), []).append(label)
        return 201, label

    @route("DELETE", f"{_ONE}/(?:categories|spans)")
    def clear_labels(self, request, key):
        for user in self._visible(_user(request)):
            self.labels.pop((int(key), user), None)
        return NO_CONTENT

    @route("GET", f"{_ONE}/states")
    def ticks(self, request, key):
        users = [u for u in self._visible(_user(request)) if (int(key), u) in self.confirmed]
        return {"results": [{"confirmed_by": _IDS[user]} for user in users]}

    @route("POST", f"{_ONE}/states")
    def toggle(self, request, key):
        states = {(int(key), user) for user in self._visible(_user(request))} & self.confirmed
        self.confirmed ^= states or {(int(key), _user(request))}
        return 201, {}

    @route("POST", f"{_PROJECT}/download")
    def order_export(self, request):
        assert request.body["exportApproved"]
        return {"task_id": "job"}

    @route("GET", "/v1/tasks/status/job")
    def job(self, request):
        return {"ready": True, "result": "export.zip", "error": None}

    @route("GET", f"{_PROJECT}/download")
    def export(self, request):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for user in self.members.values():
                keys = [key for key in self.examples if self._is_confirmed(key, user)]
                rows = [json.dumps(self._row(key, user)) for key in keys]
                archive.writestr(f"{user}.jsonl", "\n".join(rows))
        return content.getvalue()

    def _row(self, key, user):
        labels = []
        for each in self._labels(key, user):
            name = self.types[each["label"]]["text"]
            is_span = "start_offset" in each
            labels.append([each["start_offset"], each["end_offset"], name] if is_span else name)
        row = {"id": key, "data": self.examples[key]["text"], **self.examples[key]["meta"]}
        return {"text": row.pop("data"), **row, "label": labels}


class MockAssigningDoccano(MockDoccano):
    """Version 1.8.5, which lists for annotators only what is assigned to them."""

    def __init__(self):
        super().__init__()
        self.assigned = set()  # of example and user

    def _listed_for(self, user):
        return [key for key in self.examples if user == "admin" or (key, 2) in self.assigned]

    def _example(self, key, request):
        assignments = [{"assignee_id": user} for example, user in self.assigned if example == key]
        return super()._example(key, request) | {"assignments": assignments}

    @route("POST", f"{_PROJECT}/assignments")
    def assign(self, request):
        assignment = request.body["example"], request.body["assignee"]
        if assignment in self.assigned:
            return 400, {"non_field_errors": ["must make a unique set"]}
        self.assigned.add(assignment)
        return 201, request.body

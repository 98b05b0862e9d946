"""One Argilla dataset. Its payloads are captured ones with other values put in."""

import itertools
import uuid

from tests.tools.mocks.server import MockServer, now, route, sample

KEYS = ["key-1", "key-2"]
_RECORD = sample("argilla/api-records.json")["items"][0]
_DATASET = r"/api/v1/datasets/[\w-]+"
_PARTS = "(fields|questions|metadata-properties)"


def _now():
    return now().removesuffix("Z")


class MockArgilla(MockServer):
    largest_page = 3

    def __init__(self):
        super().__init__()
        self.records = {}
        self.parts = {"fields": [], "questions": [], "metadata-properties": []}
        self.users = {key: {"id": f"user-{n}", "role": "owner"} for n, key in enumerate(KEYS)}
        self._ids = (f"id-{n}" for n in itertools.count())

    def admits(self, request):
        return request.headers["X-Argilla-Api-Key"] in self.users

    @route("GET", "/api/v1/me")
    def me(self, request):
        return self.users[request.headers["X-Argilla-Api-Key"]]

    @route("GET", "/api/v1/users")
    def list_users(self, request):
        if self.me(request)["role"] != "owner":
            return 403, {"detail": "Operation not allowed"}
        return {"items": list(self.users.values())}

    @route("GET", r"/api/v1/workspaces/[\w-]+/users")
    def list_members(self, request):
        return {"items": [user for user in self.users.values() if user["role"] != "owner"]}

    @route("POST", r"/api/v1/workspaces/[\w-]+/users")
    def add_member(self, request):
        return 201, {"id": request.body["user_id"]}

    @route("PATCH", r"/api/v1/users/([\w-]+)")
    def change_user(self, request, key):
        (user,) = (user for user in self.users.values() if user["id"] == key)
        user |= request.body
        return user

    @route("DELETE", r"/api/v1/users/([\w-]+)")
    def delete_user(self, request, key):
        self.users = {token: user for token, user in self.users.items() if user["id"] != key}
        for record in self.records.values():
            record["responses"] = [each for each in record["responses"] if each["user_id"] != key]
        return {"id": key}

    @route("POST", "/api/v1/workspaces")
    def workspace(self, request):
        return 201, {"id": "w"}

    @route("POST", "/api/v1/datasets")
    def create(self, request):
        self.dataset = request.body | {"id": str(uuid.uuid4())}
        return 201, self.dataset

    @route("PUT", f"{_DATASET}/publish")
    def publish(self, request):
        return self.dataset

    @route("GET", "/api/v1/me/datasets")
    def datasets(self, request):
        return {"items": [self.dataset]}

    @route("GET", _DATASET)
    def settings(self, request):
        return self.dataset

    @route("PATCH", _DATASET)
    def change(self, request):
        self.dataset |= request.body
        return self.dataset

    @route("POST", f"{_DATASET}/{_PARTS}")
    def add_part(self, request, kind):
        self.parts[kind].append(request.body | {"id": next(self._ids)})
        return 201, self.parts[kind][-1]

    @route("GET", rf"/api/v1(?:/me)?/datasets/[\w-]+/{_PARTS}")
    def list_parts(self, request, kind):
        return {"items": self.parts[kind]}

    @route("GET", f"{_DATASET}/records")
    def listing(self, request):
        size = self.largest_page if "offset" in request.query else None
        items = list(self.records.values())[int(request.query.get("offset", 0)) :][:size]
        return {"items": items, "total": len(self.records)}

    @route("POST", f"{_DATASET}/records/bulk")
    def add(self, request):
        return 201, self.upsert(request)

    @route("PUT", f"{_DATASET}/records/bulk")
    def upsert(self, request):
        items = request.body["items"]
        if any(item.get("metadata") for item in items) and not self.parts["metadata-properties"]:
            return 422, {"detail": "metadata is not valid"}
        return {"items": [self._upsert(item) for item in items]}

    def _upsert(self, item):
        by_external_id = {each["external_id"]: key for key, each in self.records.items()}
        named = item.get("external_id") and by_external_id.get(item["external_id"])
        key = item.get("id") or named or next(self._ids)
        fresh = {"external_id": None, "responses": [], "suggestions": [], "inserted_at": _now()}
        self.records[key] = self.records.get(key, _RECORD | fresh) | item | {"id": key}
        return self.records[key]

    @route("GET", r"/api/v1/records/([\w-]+)")
    def one(self, request, key):
        return self.records.get(key, (404, {}))

    @route("DELETE", r"/api/v1/records/([\w-]+)")
    def delete(self, request, key):
        del self.records[key]
        return {"id": key}

    @route("POST", r"/api/v1/records/([\w-]+)/responses")
    def answer(self, request, key):
        user = self.me(request)["id"]
        fresh = {"id": next(self._ids), "user_id": user, "updated_at": _now()}
        self.records[key]["responses"].append(_RECORD["responses"][0] | fresh | request.body)
        return 201, self.records[key]["responses"][-1]

    @route("PUT", r"/api/v1/responses/([\w-]+)")
    def edit(self, request, key):
        for record in self.records.values():
            for response in record["responses"]:
                if response["id"] == key:
                    response |= request.body | {"updated_at": _now()}
        return {"id": key}

    @route("DELETE", r"/api/v1/responses/([\w-]+)")
    def take_back(self, request, key):
        for record in self.records.values():
            record["responses"] = [each for each in record["responses"] if each["id"] != key]
        return {"id": key}

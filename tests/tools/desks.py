"""What people do in each tool, through the calls that its own pages make.

A desk works the same on a mock and on the real tool. Answers and suggestions are lists: of
classes, or of (start, end, label) in code points, which a desk turns into the editor's unit.
"""

import uuid
from dataclasses import dataclass

import httpx

LABELS = {
    "single-label": ["pos", "neg", "neutral"],
    "multi-label": ["billing", "delivery", "app, mobile"],
    "spans": ["PER", "LOC", "ORG"],
}
INSTRUCTIONS = "Read each text twice."


@dataclass
class Seen:
    key: object
    item: str | None
    text: str
    suggestion: list
    done: bool


def to_editor(text, index):
    return len(text[:index].encode("utf-16-le")) // 2


def from_editor(text, units):
    return len(text.encode("utf-16-le")[: 2 * units].decode("utf-16-le"))


class Desk:
    """`users` holds the headers of the project's owner and of a second annotator."""

    can_skip = True

    def __init__(self, url, token, users, task):
        self.url, self.token, self.users, self.task = url, token, users, task
        self._client = httpx.Client(base_url=url, timeout=120, verify=False)  # plain HTTP

    def call(self, method, path, body=None, user=0):
        response = self._client.request(method, path, json=body, headers=self.users[user])
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return response.json() if response.content else None

    def connector(self):
        return {"kind": self.kind, "url": self.url, "project": self.project}

    def remote(self, item):
        (found,) = [remote for remote in self.remote_tasks() if remote.item == item]
        return found


class LabelStudioDesk(Desk):
    kind = "label-studio"

    def create(self, beside=False, second_question=False, page=None):
        """`beside`: the page shows a title too. `page` is a whole labelling interface."""
        page = page or self.page(LABELS[self.task])
        if beside:
            page += '<Text name="heading" value="$title"/>'
        if second_question:
            page += '<Choices name="quality" toName="shown"><Choice value="vague"/></Choices>'
        project = {
            "title": "Tickets",
            "label_config": f"<View>{page}</View>",
            "expert_instruction": INSTRUCTIONS,
        }
        self.project = self.call("POST", "/api/projects/", project)["id"]
        return self

    def page(self, labels):
        if self.task == "spans":
            options = "".join(f'<Label value="{name}"/>' for name in labels)
            control = f'<Labels name="tag" toName="shown">{options}</Labels>'
        else:
            options = "".join(f'<Choice value="{name}"/>' for name in labels)
            choice = "single" if self.task == "single-label" else "multiple"
            control = f'<Choices name="tag" toName="shown" choice="{choice}">{options}</Choices>'
        return f'<Text name="shown" value="$body"/>{control}'

    def show(self, page):
        self.call(
            "PATCH", f"/api/projects/{self.project}/", {"label_config": f"<View>{page}</View>"}
        )

    def personal_token(self):
        """A user has one at a time."""
        for old in self.call("GET", "/api/token/"):
            self.call("POST", "/api/token/blacklist", {"refresh": old["token"]})
        return self.call("POST", "/api/token/")["token"]

    def rename(self, old, new):
        body = {"project": self.project, "old_label": [old], "new_label": [new]}
        self.call("POST", "/api/labels/bulk", body)

    def add(self, texts, **fields):
        self.add_tasks({"body": text, **fields} for text in texts)

    def add_tasks(self, tasks):
        self.call("POST", f"/api/projects/{self.project}/import", [{"data": one} for one in tasks])

    def sent_fields(self):
        return [task["data"] for task in self.tasks()]

    def submit(self, key, question, kind, value):
        part = {"from_name": question, "to_name": "shown", "type": kind, "value": {kind: value}}
        self.call("POST", f"/api/tasks/{key}/annotations/", {"result": [part]})

    def answer_only_the_second_question(self, remote):
        self.submit(remote.key, "quality", "choices", ["vague"])

    def remove_second_user(self):
        user = self.call("GET", "/api/current-user/whoami", user=1)["id"]
        organisation = self.settings()["organization"]
        self.call("DELETE", f"/api/organizations/{organisation}/memberships/{user}/")

    def tasks(self):
        path = f"/api/tasks?project={self.project}&fields=all&page_size=5000"
        return self.call("GET", path)["tasks"]

    def remote_tasks(self):
        version = self.settings()["model_version"]
        return [self._seen(task, version) for task in self.tasks()]

    def _seen(self, task, version):
        visible = [each for each in task["predictions"] if each["model_version"] == version]
        values = [part["value"] for each in visible for part in each["result"]]
        if self.task == "spans":
            suggestion = [(each["start"], each["end"], *each["labels"]) for each in values]
        else:
            suggestion = [name for each in values for name in each["choices"]]
        data = task["data"]
        return Seen(
            task["id"], data.get("item_id"), data["body"], suggestion, bool(task["annotations"])
        )

    def _result(self, answer):
        if self.task == "spans":
            values = [{"start": s, "end": e, "labels": [label]} for s, e, label in answer]
        else:
            values = [{"choices": answer}] if answer else []
        kind = "labels" if self.task == "spans" else "choices"
        return [{"from_name": "tag", "to_name": "shown", "type": kind, "value": v} for v in values]

    def answer(self, remote, answer, user=0, skipped=False):
        body = {"result": self._result(answer), "was_cancelled": skipped, "lead_time": 2.5}
        remote.answer = self.call("POST", f"/api/tasks/{remote.key}/annotations/", body, user)["id"]

    def edit(self, remote, answer):
        self.call("PATCH", f"/api/annotations/{remote.answer}/", {"result": self._result(answer)})

    def take_back(self, remote):
        self.call("DELETE", f"/api/annotations/{remote.answer}/")

    def skip(self, remote):
        self.answer(remote, remote.suggestion, skipped=True)

    def draft(self, remote, answer):
        self.call("POST", f"/api/tasks/{remote.key}/drafts", {"result": self._result(answer)})

    def delete(self, remote):
        self.call("DELETE", f"/api/tasks/{remote.key}/")

    def settings(self):
        return self.call("GET", f"/api/projects/{self.project}/")

    def instructions(self):
        return self.settings()["expert_instruction"]

    def first_in_line(self):
        return self.call("GET", f"/api/projects/{self.project}/next/")["data"]["body"]


class DoccanoDesk(Desk):
    kind = "doccano"
    can_skip = False

    def create(self, shared=True):
        spans = self.task == "spans"
        project = {
            "name": "Tickets",
            "description": "Support tickets",
            "guideline": INSTRUCTIONS,
            "project_type": "SequenceLabeling" if spans else "DocumentClassification",
            "resourcetype": "SequenceLabelingProject" if spans else "TextClassificationProject",
            "single_class_classification": self.task == "single-label",
            "collaborative_annotation": shared,
        }
        self.project = self.call("POST", "/v1/projects", project)["id"]
        self.path = f"/v1/projects/{self.project}"
        self.labels = "spans" if spans else "categories"
        types = f"{self.path}/{'span' if spans else 'category'}-types"
        self.ids = {n: self.call("POST", types, {"text": n})["id"] for n in LABELS[self.task]}
        role = next(r["id"] for r in self.call("GET", "/v1/roles") if r["name"] == "annotator")
        second = self.call("GET", "/v1/me", user=1)["id"]
        self.call("POST", f"{self.path}/members", {"user": second, "role": role})
        return self

    def add(self, texts, **fields):
        for text in texts:
            self.call("POST", f"{self.path}/examples", {"text": text, "meta": fields, "score": 100})

    def examples(self, user=0):
        return self.call("GET", f"{self.path}/examples?limit=5000", user=user)["results"]

    def sent_fields(self):
        return [{"body": example["text"], **example["meta"]} for example in self.examples()]

    def remove_second_user(self):
        members = self.call("GET", f"{self.path}/members")
        ids = [member["id"] for member in members if member["rolename"] == "annotator"]
        self.call("DELETE", f"{self.path}/members", {"ids": ids})

    def remote_tasks(self):
        return [self._seen(example) for example in self.examples()]

    def _seen(self, example):
        text, done = example["text"], example["is_confirmed"]
        names = {key: name for name, key in self.ids.items()}
        path = f"{self.path}/examples/{example['id']}/{self.labels}"
        suggestion = [
            (
                *(from_editor(text, each[f"{e}_offset"]) for e in ("start", "end")),
                names[each["label"]],
            )
            if self.task == "spans"
            else names[each["label"]]
            for each in ([] if done else self.call("GET", path))
        ]
        return Seen(example["id"], example["meta"].get("item_id"), text, suggestion, done)

    def draft(self, remote, answer, user=0):
        path = f"{self.path}/examples/{remote.key}/{self.labels}"
        self.call("DELETE", path, user=user)
        for part in answer:
            if self.task == "spans":
                start, end = (to_editor(remote.text, index) for index in part[:2])
                label = {"label": self.ids[part[2]], "start_offset": start, "end_offset": end}
            else:
                label = {"label": self.ids[part]}
            self.call("POST", path, label, user)

    edit = draft

    def answer(self, remote, answer, user=0):
        self.draft(remote, answer, user)
        self._toggle(remote, user)

    def _toggle(self, remote, user=0):
        self.call("POST", f"{self.path}/examples/{remote.key}/states", {}, user)

    take_back = confirm = _toggle

    def delete(self, remote):
        self.call("DELETE", f"{self.path}/examples/{remote.key}")

    def instructions(self):
        return self.call("GET", self.path)["guideline"]

    def first_in_line(self):
        path = f"{self.path}/examples?limit=1&confirmed=false&ordering=score"
        return self.call("GET", path)["results"][0]["text"]


class ArgillaDesk(Desk):
    kind = "argilla"

    def create(self, beside=False, second_question=False):
        self.project = f"tickets-{uuid.uuid4().hex[:8]}"
        workspace = self.call("POST", "/api/v1/workspaces", {"name": self.project})["id"]
        self.workspace = f"/api/v1/workspaces/{workspace}"
        dataset = {"name": self.project, "workspace_id": workspace, "guidelines": INSTRUCTIONS}
        self.path = f"/api/v1/datasets/{self.call('POST', '/api/v1/datasets', dataset)['id']}"
        self.text = "text" if beside else "body"
        for name in (self.text, "title")[: 1 + beside]:
            field = {"name": name, "title": name, "required": True, "settings": {"type": "text"}}
            self.call("POST", f"{self.path}/fields", field)
        settings = {
            "single-label": {"type": "label_selection"},
            "multi-label": {"type": "multi_label_selection"},
            "spans": {"type": "span", "field": self.text},
        }[self.task]
        settings["options"] = [{"value": name, "text": name} for name in LABELS[self.task]]
        question = {"name": "tag", "title": "Tag", "settings": settings}
        self.call("POST", f"{self.path}/questions", question | {"required": not second_question})
        if second_question:
            options = [{"value": name, "text": name} for name in ("clear", "vague")]
            settings = {"type": "label_selection", "options": options}
            question = {"name": "quality", "title": "Quality", "settings": settings}
            self.call("POST", f"{self.path}/questions", question | {"required": True})
        self.call("PUT", f"{self.path}/publish")
        return self

    def add(self, texts, **fields):
        items = [{"fields": {self.text: text, **fields}} for text in texts]
        self.call("POST", f"{self.path}/records/bulk", {"items": items})

    def sent_fields(self):
        found = []
        for record in self._records():
            fields = {"item_id": record["external_id"], **record["fields"], **record["metadata"]}
            fields["body"] = fields.pop(self.text)
            del fields["aldaemon"]
            found.append(fields)
        return found

    def answer_only_the_second_question(self, remote):
        body = {"status": "submitted", "values": {"quality": {"value": "vague"}}}
        self.call("POST", f"/api/v1/records/{remote.key}/responses", body)

    def _second_user(self):
        return self.call("GET", "/api/v1/me", user=1)["id"]

    def make_second_user_an_admin(self):
        """Returns their key."""
        self.call("PATCH", f"/api/v1/users/{self._second_user()}", {"role": "admin"})
        self.call("POST", f"{self.workspace}/users", {"user_id": self._second_user()})
        return self.users[1]["X-Argilla-Api-Key"]

    def remove_second_user(self):
        self.call("DELETE", f"/api/v1/users/{self._second_user()}")

    def _records(self):
        path = f"{self.path}/records?limit=1000&include=responses&include=suggestions"
        return sorted(self.call("GET", path)["items"], key=lambda each: each["inserted_at"])

    def remote_tasks(self):
        return [self._seen(record) for record in self._records()]

    def _seen(self, record):
        text = record["fields"][self.text]
        value = next((each["value"] for each in record["suggestions"]), [])
        if self.task == "spans":
            value = [
                (from_editor(text, each["start"]), from_editor(text, each["end"]), each["label"])
                for each in value
            ]
        item = (record["external_id"] or "").partition("#")[0] or None
        suggestion = [value] if isinstance(value, str) else value
        return Seen(record["id"], item, text, suggestion, bool(record["responses"]))

    def _response(self, remote, answer, status):
        if self.task == "spans":
            answer = [
                {
                    "start": to_editor(remote.text, s),
                    "end": to_editor(remote.text, e),
                    "label": label,
                }
                for s, e, label in answer
            ]
        value = answer[0] if self.task == "single-label" else answer
        return {"status": status, "values": {"tag": {"value": value}}}

    def answer(self, remote, answer, user=0, status="submitted"):
        body = self._response(remote, answer, status)
        remote.answer = self.call("POST", f"/api/v1/records/{remote.key}/responses", body, user)[
            "id"
        ]

    def edit(self, remote, answer):
        body = self._response(remote, answer, "submitted")
        self.call("PUT", f"/api/v1/responses/{remote.answer}", body)

    def take_back(self, remote):
        self.call("DELETE", f"/api/v1/responses/{remote.answer}")

    def skip(self, remote):
        self.answer(remote, remote.suggestion, status="discarded")

    def draft(self, remote, answer):
        self.answer(remote, answer, status="draft")

    def delete(self, remote):
        self.call("DELETE", f"/api/v1/records/{remote.key}")

    def instructions(self):
        return self.call("GET", self.path)["guidelines"]

    def first_in_line(self):
        chosen = (r for r in self._records() if (r["metadata"] or {}).get("aldaemon") == "chosen")
        return next(record for record in chosen if not record["responses"])["fields"][self.text]

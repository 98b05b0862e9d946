"""A mock may say less than the real tool, but nothing that the real tool does not say.

One tour of every route is made on the mock and on the real server, and the replies are compared.
"""

import io
import json
import re
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

import httpx
import pytest

from tests.tools.driver import offer
from tests.tools.mocks.label_studio import PERSONAL_TOKEN

pytestmark = [pytest.mark.tools, pytest.mark.timeout(900)]

_ANSWERS = {
    "single-label": ("pos", ["neg"]),
    "spans": ([(0, 4, "PER")], [(0, 4, "LOC")]),
}


def fields_of(value, path="$"):
    """Every place in a JSON value, with its type."""
    yield path, "number" if type(value) in (int, float) else type(value).__name__
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields_of(member, f"{path}.{key}")
    elif isinstance(value, list):
        for member in value:
            yield from fields_of(member, f"{path}[]")


def body_of(response):
    if response.content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            return {
                name: [json.loads(line) for line in archive.read(name).splitlines() if line]
                for name in archive.namelist()
            }
    try:
        return response.json()
    except ValueError:
        return response.text


@contextmanager
def recorded(mock, monkeypatch):
    """Collects the fields of all replies, by the mock's name for their route and by status."""
    replies, send = defaultdict(set), httpx.Client.send

    def recording(client, request, **options):
        response = send(client, request, **options)
        path = re.sub(r"(/projects/|/organizations/)\d+", r"\g<1>1", request.url.path)
        route, _ = mock.route_of(request.method, re.sub("/status/.*", "/status/job", path))
        replies[route, response.status_code].update(fields_of(body_of(response)))
        return response

    with monkeypatch.context() as patch:
        patch.setattr(httpx.Client, "send", recording)
        yield replies


def tour(desk, attach):
    suggestion, answer = _ANSWERS[desk.task]
    desk.add(["Text of old.", "Text of left."])
    driver = attach(desk)
    driver.want([offer(name, suggestion) for name in ("old", "a", "b", "c")])
    first, second, third = map(desk.remote, "abc")
    desk.first_in_line()
    desk.draft(third, answer)
    desk.answer(second, answer, user=1)
    desk.answer(first, answer)
    driver.expect("a", answer[0] if desk.task == "single-label" else answer)
    desk.edit(first, answer)
    desk.remote_tasks()
    desk.take_back(first)
    driver.expect("a")
    desk.delete(first)
    driver.want([], "Done.")
    desk.instructions()
    driver.close()
    if desk.kind == "label-studio":
        desk.rename("neg", "bad")
    if desk.kind == "argilla":
        driver = attach(desk, token=desk.make_second_user_an_admin())
        driver.settle()
        driver.close()
    desk.remove_second_user()
    driver = attach(desk)
    driver.settle()
    driver.close()


def tour_all(new_desk, attach, personal_token):
    for task in _ANSWERS:
        desk = new_desk(task)
        tour(desk, attach)
        if desk.kind == "doccano":
            tour(new_desk(task, shared=False), attach)
    if desk.kind == "label-studio":
        driver = attach(desk, token=personal_token(desk))
        driver.settle()
        driver.close()


@pytest.mark.parametrize(
    ("kind", "real"),
    [
        ("label-studio", "label_studio"),
        ("doccano", "doccano"),
        ("doccano-1.8.5", "assigning_doccano"),
        ("argilla", "argilla"),
    ],
)
def test_a_mock_invents_nothing(request, mock_desk, attach, monkeypatch, kind, real):
    server, mock = request.getfixturevalue(real), mock_desk(kind).server
    with recorded(mock, monkeypatch) as mocked:
        tour_all(partial(mock_desk, kind), attach, lambda desk: PERSONAL_TOKEN)
    with recorded(mock, monkeypatch) as true:
        tour_all(server.new_desk, attach, lambda desk: desk.personal_token())

    assert {route for route, _ in mocked} == set(mock.routes())
    invented = [(*reply, *field) for reply in mocked for field in mocked[reply] - true[reply]]
    assert not invented, "\n".join(map(str, sorted(invented)))

"""Label Studio as an annotator sees it. Screenshots go to the test's temporary folder."""

import shutil

import pytest

from tests.tools import loop
from tests.tools.contract import TREE

pytestmark = [pytest.mark.tools, pytest.mark.timeout(900)]


@pytest.fixture
def page(label_studio):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 650})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(label_studio.url), lambda route: route.abort())
        page.goto(f"{label_studio.url}/user/login/")
        page.fill("#email", "user1@example.com")
        page.fill("#password", label_studio.password)
        page.click("button[type=submit]")
        yield page
        browser.close()


def start_labelling(page, desk):
    page.goto(f"{desk.url}/projects/{desk.project}/data")
    page.get_by_text("Label All Tasks").click()


def test_a_round_in_the_browser(label_studio, make_service, page, tmp_path):
    desk = label_studio.new_desk("single-label")
    items, answers = loop.texts_and_answers(desk.task, 100)
    service = loop.start_service(make_service, desk, items, budget=15)
    service.wait(lambda: len(desk.remote_tasks()) == 10, "the first batch")
    for remote in desk.remote_tasks():
        desk.answer(remote, answers[remote.text])
    service.wait(lambda: len(loop.open_tasks(desk)) == 5, "a batch with suggestions")

    start_labelling(page, desk)
    batch = loop.open_tasks(desk)
    for remote in batch:
        page.get_by_text(remote.text.splitlines()[0]).locator("visible=true").wait_for()
        page.locator(f"input[name='{remote.suggestion[0]}']:checked").wait_for(state="attached")
        page.screenshot(path=tmp_path / "suggestion.png")
        page.locator(f"input[name='{answers[remote.text][0]}']").check()
        with page.expect_response(lambda response: "/annotations" in response.url):
            page.get_by_role("button", name="Submit").first.click()

    stop = service.next_event("stop")
    exported = service.export()
    assert [[exported[remote.item]] for remote in batch] == [
        answers[remote.text] for remote in batch
    ]
    service.wait(lambda: "Stop labelling" in desk.instructions(), "the stop notice")
    start_labelling(page, desk)
    page.get_by_role("heading", name="Stop labelling").wait_for()
    assert page.get_by_text(stop["message"]).is_visible()
    page.screenshot(path=tmp_path / "stop.png", animations="disabled")


@pytest.mark.parametrize("control", ["Taxonomy", "Choices"])
def test_a_suggestion_in_a_tree_is_accepted_beside_nested_fields(
    label_studio, connected, page, control
):
    tree = TREE.format('allowNested="true"' if control == "Choices" else "")
    shown = '<Header value="From $doc.shop"/>' + tree.replace("$body", "$doc.body")
    desk = label_studio.new_desk("single-label", page=shown.replace("Taxonomy", control))
    project = connected(desk, [{"id": "a", "text": "The box is late.", "doc": {"shop": "Bath"}}])
    project.send("a", suggestion="Delivery > late", confidence=0.5)

    start_labelling(page, desk)
    for words in ("From Bath", "The box is late."):
        page.get_by_text(words, exact=True).locator("visible=true").wait_for()
    page.get_by_role("button", name="Submit").first.click()
    project.expect(a="Delivery > late")

"""Oversized and bad input, as a running daemon meets it."""

import json

import pytest

from aldaemon.config.limits import MAX_ANNOTATION_FILE_BYTES, MAX_STREAM_ENTRY_BYTES, MEBIBYTE
from aldaemon.transport.connection import connect
from tests.faults.processes import peak_megabytes
from tests.support.texts import corpus
from tests.support.waiting import wait_for

MOST_MEGABYTES = 300


@pytest.fixture
def service(make_service):
    return make_service(corpus(30)[0], workers={"count": 0}).start()


def drop(service, name, lines):
    with (draft := service.folder / name).open("w") as file:
        file.writelines(lines)
    draft.rename(service.labelled / name)


def check_the_daemon(service):
    print(f"\npeak memory: {(peak := peak_megabytes(service.process.pid)):.0f} MB")
    assert peak < MOST_MEGABYTES
    assert len(service.logs()) < 400
    assert len(service.events()) < 200


def test_oversized_entries_floods_and_huge_files(make_service, make_redis):
    # Spares the disk, and lets a loaded machine take its time.
    server = make_redis("--appendonly", "no", "--busy-reply-threshold", "100000")
    settings = {"redis": {"url": server.url, "accept_data_loss": True}, "workers": {"count": 0}}
    service = make_service(corpus(30)[0], **settings).start()
    service.redis = connect(server.url, timeout=100)

    def add(*entries):
        together = service.redis.pipeline()
        for fields in entries:
            together.xadd(service.keys.annotations, fields)
        together.execute()

    def label(number):
        return {"id": f"item-{number}", "label": "bug"}

    add({"json": b" " * (160 * MEBIBYTE)}, {"payload": json.dumps(label(9))})
    service.send(label(0))
    service.wait(lambda: service.events("rejected")[1:], "two rejections")
    causes = " ".join(event["cause"] for event in service.events("rejected"))
    assert "larger than the limit of 32 MiB" in causes
    assert "no field named \"json\", but one named 'payload'" in causes

    # Large entries behind small ones, and the widest characters that Python has.
    nearly_too_large = {"json": '"🙂' + "x" * (MAX_STREAM_ENTRY_BYTES - 10) + '"'}
    add(*[{"json": json.dumps(label(1))}] * 1000, *[nearly_too_large] * 4)
    add({"json": "[" + "1," * 300_000 + "1]"}, *[{"json": "junk"}] * 3000)
    service.send(label(2))
    drop(service, "junk.jsonl", ["x\n" * 20_000_000])
    padding = "x" * 4 * MEBIBYTE
    rows = MAX_ANNOTATION_FILE_BYTES // len(padding) - 1
    drop(service, "huge.jsonl", [json.dumps({**label(3), "note": padding}) + "\n"] * rows)
    with (service.labelled / "too-large.jsonl").open("wb") as file:
        file.truncate(2**34)

    service.until(lambda status: status["labelled"] == 4)
    service.wait(
        lambda: "the limit of 256 MiB" in str(service.status()["rejections"]), "a rejection"
    )
    service.wait(lambda: any("count" in event for event in service.events("rejected")), "a summary")
    check_the_daemon(service)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_million_annotations_and_as_many_bad_ones_in_one_file(service):
    count = 1_000_000
    rows = (f"own-{n},text number {n},bug\nunknown-{n},,bug\n" for n in range(count))
    drop(service, "all.csv", ["id,text,label\n", *rows])

    wait_for(lambda: service.logs("annotations_stored"), "the file", seconds=1700)

    assert service.status()["labelled"] == count
    check_the_daemon(service)

"""`aldaemon demo`, with the real daemon. The README's test runs it to its default stop."""

from tests.support.service import command


def test_the_demo_has_streams_of_its_own_on_a_shared_server(make_redis, monkeypatch):
    server = make_redis()
    server.client.set("aldaemon:demo:owner", "an earlier run")
    monkeypatch.setenv("ALDAEMON_REDIS_URL", server.url)

    assert command("demo", "--set", "stopping.budget=25").exit_code == 0

    assert server.client.keys("aldaemon:*") == [b"aldaemon:demo:owner"]


def test_the_demo_says_why_its_daemon_could_not_start():
    result = command("demo", "--set", "features.kind=words")

    assert (result.exit_code, 'features.kind should be "vectors"' in result.stderr) == (1, True)

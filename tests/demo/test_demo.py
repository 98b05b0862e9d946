"""`aldaemon demo`, with the real daemon."""

from tests.support.service import command


def test_the_demo_has_streams_of_its_own_on_a_shared_server(make_redis, monkeypatch):
    server = make_redis()
    server.client.set("aldaemon:demo:owner", "an earlier run")
    monkeypatch.setenv("ALDAEMON_REDIS_URL", server.url)

    assert command("demo", "--set", "stopping.budget=25").exit_code == 0

    assert server.client.keys("aldaemon:*") == [b"aldaemon:demo:owner"]


def test_the_demo_stops_on_a_fall_in_confidence():
    result = command("demo")

    assert "Stop: confidence_fell." in result.stdout
    assert "were left unlabelled" in result.stdout
    assert "With all the other items labelled" in result.stdout


def test_the_demo_says_why_its_daemon_could_not_start():
    result = command("demo", "--set", "features.kind=words")

    assert (result.exit_code, 'features.kind should be "vectors"' in result.stderr) == (1, True)

"""Settings that are accepted but have no effect are reported, and no others are."""

import json

import pytest

from aldaemon.config.loading import parse_assignments
from aldaemon.config.settings import Settings
from aldaemon.config.unused import unused_settings
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus

TOOL = "connector.url=http://localhost connector.project=1 connector.kind="
RANDOM, COMMITTEE = "selection.strategy=random", "selection.strategy=committee"
STABLE = "stopping.rules=stabilising-predictions"


def unused(assignments):
    written = parse_assignments(f"name=a pool=a task=single-label {assignments}".split())
    return list(unused_settings(Settings.model_validate(written), written))


def warnings_of_doctor(folder):
    findings = map(json.loads, command("doctor", folder, "--json").stdout.splitlines())
    return [finding["message"] for finding in findings if "no effect" in finding["message"]]


@pytest.mark.parametrize(
    ("setting", "unused_with", "used_with"),
    [
        ("stopping.when_settled=true", "stopping.guard=false", ""),
        ("stopping.when_settled=true", STABLE, ""),
        ("stopping.falls=3", STABLE, ""),
        ("stopping.max_entropy=0.1", "", "stopping.rules=low-entropy model.kind=maxent"),
        ("stopping.committee_kappa=0.9", "", f"stopping.rules=committee-agreement {COMMITTEE}"),
        ("stopping.stabilising_kappa=0.9", "", STABLE),
        ("stopping.stabilising_rounds=2", "", STABLE),
        ("stopping.combine=all", "", 'stopping.rules=["confidence","empty-margin"]'),
        ("selection.views=data", "", COMMITTEE),
        ("selection.metric=f-measure", RANDOM, COMMITTEE),
        ("selection.category_weights={a=2}", RANDOM, COMMITTEE),
        ("selection.level_weights={a=2}", f"task=spans {RANDOM}", f"task=spans {COMMITTEE}"),
        ("selection.min_mentions=1", f"task=spans {RANDOM}", f"task=spans {COMMITTEE}"),
        ("selection.diversify=true", COMMITTEE, ""),
        ("selection.batch_size=5", "task=spans selection.batch_words=9", "task=spans"),
        ("features.encoder=a/b", "features.kind=words", "features.kind=embeddings"),
        ("features.prefix=a", "features.kind=vectors", "features.kind=words+embeddings"),
        ("features.max_tokens=64", "features.kind=words", ""),
        ("files.offsets=utf-16", "", "task=spans"),
        ("audit.share=0.1", "", "audit.items=9"),
        ("rounds.lease_seconds=9", f"{TOOL}argilla", ""),
        ("connector.question=a", f"{TOOL}doccano", f"{TOOL}argilla"),
        ("connector.token_env=A", f"{TOOL}argilla connector.token_file=a", f"{TOOL}argilla"),
        ("http.host=localhost", "", "http.port=9"),
        ("http.token_env=A", "http.port=9 http.token_file=a", "http.port=9"),
    ],
)
def test_a_setting_is_reported_only_where_it_has_no_effect(setting, unused_with, used_with):
    assert unused(f"{unused_with} {setting}") == [setting.partition("=")[0]]
    assert unused(unused_with) == unused(f"{used_with} {setting}") == []


@pytest.mark.parametrize("task", ["single-label", "multi-label", "spans"])
def test_a_new_project_has_no_unused_setting(tmp_path, task):
    pool = write_jsonl(tmp_path / "pool.jsonl", corpus(30)[0])

    assert command("init", tmp_path / "new", "--pool", pool, "--task", task).exit_code == 0
    assert warnings_of_doctor(tmp_path / "new") == []


def test_the_daemon_and_doctor_report_the_users_settings_and_not_the_pinned_defaults(make_service):
    service = make_service(corpus(100)[0], features={"prefix": "query: "})
    cause = 'features.kind is "words", which uses no encoder'

    service.start().stop()
    service.start().stop()

    logged = [
        (log["level"], log["setting"], log["cause"]) for log in service.logs("setting_unused")
    ]
    assert logged == [("warning", "features.prefix", cause)] * 2
    assert warnings_of_doctor(service.folder) == [f"features.prefix has no effect, because {cause}"]


def test_simulate_reports_what_none_of_its_runs_and_rules_uses(tmp_path):
    items, truth = corpus(120)
    file = write_jsonl(tmp_path / "all.jsonl", [{**i, "label": truth[i["id"]]} for i in items])
    metric, rounds, entropy = (
        "selection.metric",
        "stopping.stabilising_rounds",
        "stopping.max_entropy",
    )
    settings = ["features.kind=words", f"{metric}=f-measure", f"{rounds}=2", f"{entropy}=0.2"]

    def reported(*options):
        result = command(
            "simulate", file, "--test", file, *(f"--set={one}" for one in settings), *options
        )
        assert result.exit_code == 0, result.stderr
        return {line.split()[1] for line in result.stderr.splitlines() if "no effect" in line}

    assert reported() == {metric, rounds, entropy}
    assert reported("--rules") == {metric, entropy}  # an SVM gives no entropy
    assert reported("--strategy", "uncertainty", "--strategy", "committee") == {rounds, entropy}

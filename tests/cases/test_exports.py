"""Other programs' files give the labels that people gave, or are refused with the cause."""

import pytest

ONE, MANY, SPANS = (
    f"--pool pool.jsonl --task {task}" for task in ("single-label", "multi-label", "spans")
)
SURE = " --set files.confirmed=true"
THREE = " --labels billing,delivery,bug"
FIRST = {"t-1": "billing", "t-2": "delivery", "t-3": "bug"}
TOPICS = {"t-1": "billing", "t-2": "delivery", "t-6": "bug"}
SEVERAL = {"t-1": ["billing"], "t-2": ["delivery"], "t-7": ["billing", "bug"], "t-10": []}
BY_TEXT = {"3": "bug", "6": "bug", "8": "delivery", "10": "billing"}
NUMBERED = "--pool pool.csv --task single-label"
ENTITIES = {"s-1": ["0-13 PER", "22-31 LOC"], "s-2": ["4-21 ORG", "28-41 PER"]}
BRAT = " ".join(f"d-{number}.{suffix}" for number in range(1, 5) for suffix in ("txt", "ann"))

# The folder, the options, the files, the whole export, and words of every rejection.
RUNS = [
    ("a-completions", ONE, "result.json", {"t-4": "billing", "t-5": "delivery", "t-6": "bug"}, ""),
    ("a-data-column-named-like-answer", ONE, "export.min.json", FIRST, "export as JSON"),
    ("a-data-column-named-like-answer", ONE, "export.csv", FIRST, "export as JSON"),
    ("a-per-region-choice", ONE, "export.json", {"t-1": "billing", "t-2": "delivery"}, ""),
    (
        "a-rating-only",
        ONE + " --set columns.label=stars",
        "ratings.json",
        {"t-1": "2", "t-2": "1", "t-11": "5"},
        "",
    ),
    ("a-rating-only", MANY, "ratings.json", {}, "do not suit a multi-label task"),
    ("a-rejected-review", ONE, "export.json", {"t-1": "billing", "t-3": "bug"}, ""),
    ("a-second-question", ONE + " --set columns.label=topic", "export.json", TOPICS, ""),
    ("a-second-question", ONE + THREE, "export.json", TOPICS, ""),
    ("a-second-question", MANY + THREE, "export.json", {k: [v] for k, v in TOPICS.items()}, ""),
    ("a-second-question", ONE, "export.json", {}, "set columns.label"),
    (
        "a-second-question",
        ONE + " --set columns.label=mood",
        "export.json",
        {},
        "none is to 'mood'",
    ),
    ("a-text-is-a-path", ONE, "export.json", {}, "is an address"),
    ("a-text-is-a-path", ONE, "export-with-ids.json", FIRST, ""),
    (
        "b-brat-crlf",
        SPANS,
        BRAT,
        {
            "d-1": ["9-17 PER", "37-42 PER"],
            "d-2": ["13-21 PER", "31-41 LOC"],
            "d-3": ["9-14 PER", "25-33 LOC"],
            "d-4": ["9-22 PER"],
        },
        "",
    ),
    (
        "b-label-studio-offsets",
        SPANS,
        "export.json",
        {"d-1": ["13-26 PER", "41-50 LOC"], "d-2": ["3-8 PER", "20-28 LOC"]},
        "",
    ),
    (
        "b-label-studio-offsets",
        "--pool pool-html.jsonl --task spans",
        "hypertext.json",
        {"d-1": ["13-26 PER", "34-43 LOC"]},
        "",
    ),
    (
        "b-old-doccano-emoji",
        SPANS + SURE + " --set files.offsets=utf-16",
        "file.jsonl",
        {"d-1": ["3-16 PER", "33-42 LOC"], "d-2": ["0-5 PER", "24-33 LOC"]},
        "",
    ),
    ("b-old-doccano-emoji", SPANS + SURE, "file.jsonl", {}, "files.offsets"),
    (
        "c-annotations-by-user",
        ONE + SURE + " --labels 21,22,23",
        "file.jsonl",
        {"t-1": "21", "t-2": "22", "t-3": "23"},
        "",
    ),
    ("c-annotations-by-user", ONE + SURE, "file.jsonl", {}, "number and not its name"),
    (
        "c-csv-hash",
        MANY + SURE,
        "all.csv",
        {
            "t-1": ["billing"],
            "t-2": ["delivery"],
            "t-3": ["bug"],
            "t-7": ["billing", "bug"],
            "t-8": ["bug", "delivery"],
        },
        "",
    ),
    ("c-csv-hash", MANY, "all.csv", {}, "files.confirmed"),
    ("c-id-clash", NUMBERED + SURE, "admin.jsonl", BY_TEXT, ""),
    ("c-id-clash", NUMBERED + SURE, "all.jsonl", BY_TEXT, ""),
    ("c-id-clash", NUMBERED, "admin.jsonl all.jsonl", {}, "files.confirmed"),
    ("c-id-clash", NUMBERED + " --set files.format=aldaemon", "all.jsonl", {}, "another text"),
    ("c-own-id", SPANS, "all.jsonl", {}, "files.confirmed"),
    (
        "c-own-id",
        SPANS + SURE + " --set files.offsets=utf-16",
        "all.jsonl",
        {"d-1": ["2-7 PER", "18-26 LOC"], "s-1": ENTITIES["s-1"], "s-2": [], "s-4": []},
        "",
    ),
    ("c-unfinished-and-entities", SPANS, "file.jsonl", {}, "files.confirmed"),
    ("c-unfinished-and-entities", SPANS + SURE, "file.jsonl", ENTITIES, ""),
    (
        "c-unfinished-and-entities",
        SPANS + SURE,
        "all.jsonl",
        ENTITIES | {"s-4": ["0-13 ORG", "33-41 LOC"]},
        "",
    ),
    ("e-hugging-face-numbers", MANY, "multi-hot.jsonl", {}, "multi-hot"),
    ("e-hugging-face-numbers", MANY + THREE, "multi-hot.jsonl", SEVERAL, ""),
    (
        "e-taxonomy-leaves",
        ONE,
        "export.json",
        {
            "t-1": "Billing > Other",
            "t-2": "Delivery > Late",
            "t-5": "Delivery > Other",
            "t-10": "Billing > Other",
        },
        "",
    ),
    (
        "e-taxonomy-leaves",
        ONE + " --labels Late,Other",
        "export.json",
        {"t-2": "Late"},
        "several branches",
    ),
    (
        "f-two-passes",
        SPANS,
        "db-out.jsonl",
        {"s-1": ENTITIES["s-1"], "s-5": ["9-14 PER"], "s-6": ["13-22 LOC"]},
        "",
    ),
    ("f-yes-or-no", "--pool sentences.jsonl --task spans", "ner-teach.jsonl", {}, "partial"),
    (
        "f-yes-or-no",
        MANY + THREE,
        "textcat-teach.jsonl",
        {"t-1": ["billing"], "t-7": ["billing", "bug"]},
        "not about 'billing', 'bug'",
    ),
    ("h-spacy-cats", MANY, "train.jsonl", SEVERAL, ""),
    ("h-spacy-cats", ONE, "train.jsonl", {"t-1": "billing", "t-2": "delivery"}, "one label"),
]


@pytest.mark.parametrize(("folder", "options", "files", "export", "cause"), RUNS)
def test_a_file_gives_its_right_result(case, folder, options, files, export, cause):
    project = case(folder, options, *files.split())
    assert project.export() == export
    assert bool(project.causes()) == bool(cause), project.causes()
    assert all(cause in each for each in project.causes()), project.causes()

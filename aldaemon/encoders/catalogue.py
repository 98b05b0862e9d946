"""The models that aldaemon chooses by itself, pinned to the versions that were benchmarked."""

from typing import NamedTuple

from aldaemon.config.sections import Features

MINI_LM = "Xenova/all-MiniLM-L6-v2"
_E5 = "intfloat/e5-small-v2"
_MULTILINGUAL_MINI_LM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DISTILBERT = "distilbert/distilbert-base-uncased"
_XLM_R = "FacebookAI/xlm-roberta-base"

_WORD_MODEL = ("model.safetensors", "tokenizer.json", "config.json")
_SENTENCE_MODEL = (*_WORD_MODEL, "1_Pooling/config.json", "sentence_bert_config.json")


class Known(NamedTuple):
    revision: str
    files: tuple[str, ...]
    megabytes: int
    is_english: bool = True
    prefix: str | None = None  # if the model was trained with one that its files do not state


KNOWN = {
    MINI_LM: Known(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        ("onnx/model_quantized.onnx", "tokenizer.json", "config.json"),
        24,
    ),
    _E5: Known("ffb93f3bd4047442299a41ebb6fa998a38507c52", _SENTENCE_MODEL, 134, prefix="query: "),
    _MULTILINGUAL_MINI_LM: Known(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", _SENTENCE_MODEL, 480, is_english=False
    ),
    _DISTILBERT: Known("12040accade4e8a0f71eabdb258fecc2e7e948be", _WORD_MODEL, 268),
    _XLM_R: Known("e73636d4f797dec63c3081bb6ed5c7b0bb3f2089", _WORD_MODEL, 1125, is_english=False),
}


def default_encoders(task: str, *, english: bool) -> list[str]:
    if task == "spans":
        return [_DISTILBERT if english else _XLM_R]
    return [MINI_LM, _E5] if english else [_MULTILINGUAL_MINI_LM]


class Choice(NamedTuple):
    """One of a project's encoders, with the settings that apply to it."""

    name: str
    revision: str | None = None
    files: tuple[str, ...] | None = None
    prefix: str | None = None
    for_tokens: bool = False


def choices(features: Features, task: str) -> list[Choice]:
    return [_choice(features, name, for_tokens=task == "spans") for name in features.encoders]


def _choice(features: Features, name: str, *, for_tokens: bool) -> Choice:
    revision, files, prefix = features.revision, features.files, features.prefix
    revision = revision.get(name) if isinstance(revision, dict) else revision
    chosen = tuple((files.get(name) if isinstance(files, dict) else files) or ()) or None
    prefix = prefix.get(name) if isinstance(prefix, dict) else prefix
    if features.version > 1 and (known := KNOWN.get(name)):
        revision, prefix = revision or known.revision, known.prefix if prefix is None else prefix
        chosen = chosen or (known.files if revision == known.revision else None)
    return Choice(name, revision, chosen, prefix, for_tokens)

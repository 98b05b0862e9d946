"""The tables of `aldaemon.toml`, except `[stopping]`."""

import difflib
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from aldaemon.config.tools import TOOLS, connectable, one_of
from aldaemon.errors import short_repr


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )


class Columns(Section):
    """Which field holds what, where the usual names are not used."""

    id: str | None = None
    # Several columns, such as a title and an abstract, are joined into one text.
    text: str | list[str] | None = None
    label: str | None = None
    # The pool's other columns to include in batches.
    show: list[str] = Field(default_factory=list)

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else tuple(self.text or ())


class Files(Section):
    """How annotation files are read, and the formats in which batches are written."""

    # The tool that wrote the annotation files. By default it is detected for each file.
    format: str | None = None
    # The unit of span offsets in doccano and Argilla exports, where emoji make them differ.
    offsets: Literal["code-points", "utf-16"] | None = None
    # If true, the user confirms that every row of an export is finished work.
    confirmed: bool | None = None
    encoding: str = "utf-8-sig"
    # The formats in which each batch is written, besides JSONL.
    batch_formats: list[Literal["csv", "xlsx"]] = Field(default_factory=list)

    @field_validator("format")
    @classmethod
    def _names_a_format(cls, name: str | None) -> str | None:
        return None if name is None else one_of(["aldaemon", *TOOLS], name)

    @field_validator("encoding")
    @classmethod
    def _known_to_python(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f'should name a text encoding, such as "cp1252", got {short_repr(encoding)}'
            ) from None
        return encoding


Name: TypeAlias = Annotated[str, Field(min_length=1)]
Names: TypeAlias = Annotated[list[Name], Field(min_length=1)]
_FORMS = {
    "encoder": "a hub name or a folder, or a list of up to 8 of them",
    "revision": "a commit, tag or branch, or a table with one for each encoder",
    "files": "a list of file names, or a table with one for each encoder",
    "prefix": "text, or a table with a text for each encoder",
}
# What projects and models that were made before `features.version` existed go on using.
FIRST_FEATURES = {"version": 1}


class Features(Section):
    # By default, this is chosen from the task and the pool's contents.
    kind: Literal["words", "words+embeddings", "embeddings", "vectors"] | None = None
    # One or more models, each a name on the Hugging Face hub or a folder. By default, they are
    # chosen from the task and the pool's language.
    encoder: Name | Annotated[list[Name], Field(min_length=1, max_length=8)] | None = None
    # A commit, tag or branch on the hub, and which of the model's files to use. The defaults are
    # those that the project first ran with. A table gives a value for each encoder.
    revision: Name | dict[str, Name] | None = None
    files: Names | dict[str, Names] | None = None
    # This is put before each text. The default is the encoder's own prompt, if it has one.
    prefix: str | dict[str, str] | None = None
    max_tokens: int = Field(128, ge=8, le=8192)
    # Keywords or a sentence for some labels. They teach the model, as the labels' names do.
    descriptions: dict[str, str] = Field(default_factory=dict)
    # By default, an encoder is fine-tuned if the torch extra is installed.
    fine_tune: bool | None = None
    # How embeddings become features. A project keeps the version that it began with.
    version: Literal[1, 2] = 2

    @field_validator("encoder", "revision", "files", "prefix", mode="wrap")
    @classmethod
    def _one_error_for_all_forms(
        cls, value: object, validate: Callable[[object], Any], info: ValidationInfo
    ) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(
                f"should be {_FORMS[info.field_name or '']}, got {short_repr(value)}"
            ) from None

    @model_validator(mode="after")
    def _fits_the_encoders(self) -> Self:
        if len(set(self.encoders)) < len(self.encoders):
            raise ValueError(f"encoder names a model twice: {short_repr(self.encoder)}")
        if self.version == 1 and (len(self.encoders) > 1 or self.fine_tune):
            raise ValueError("several encoders and fine_tune need version = 2 under [features]")
        for key in ("revision", "files", "prefix"):
            value = getattr(self, key)
            if isinstance(value, dict) and (strays := value.keys() - set(self.encoders or value)):
                raise ValueError(f"{key} names {short_repr(min(strays))}, but encoder does not")
            is_shared = value and not isinstance(value, dict) and len(self.encoders) > 1
            if is_shared and key != "prefix":
                raise ValueError(
                    f"{key} needs encoder to name one model; for several, give a table by name"
                )
        return self

    @property
    def encoders(self) -> list[str]:
        return [self.encoder] if isinstance(self.encoder, str) else list(self.encoder or ())

    @property
    def is_projected(self) -> bool:
        """Whether embeddings are projected to eight-bit features, and label names teach."""
        return self.uses_embeddings and self.version > 1

    @property
    def uses_embeddings(self) -> bool:
        return self.kind in ("words+embeddings", "embeddings")

    def without_embeddings(self) -> Self:
        return self.model_copy(update={"kind": "words"}) if self.uses_embeddings else self


# Each built-in kind, with the settings that it reads.
KINDS = {
    "linear-svm": ("c", "loss"),
    "gaussian-svm": ("c", "gamma"),
    "maxent": ("c",),
    "bayesian-logistic": ("c", "prior"),
}
# The defaults of those settings. Any that is not listed is chosen by cross-validation.
DEFAULTS: dict[str, dict[str, Any]] = {
    "linear-svm": {"c": 1.0, "loss": "hinge"},
    "linear-svm for sentences": {"c": 3.0, "loss": "squared_hinge"},
    "maxent": {"c": 10.0},
    "bayesian-logistic": {"prior": "gaussian"},
}


class Model(Section):
    kind: str = "linear-svm"
    # The defaults depend on the kind of model and the task.
    c: float | None = Field(None, ge=1e-6, le=1e6)
    loss: Literal["hinge", "squared_hinge"] | None = None
    gamma: float | None = Field(None, gt=0, le=1e6)
    prior: Literal["gaussian", "laplace"] | None = None
    # The constructor's arguments, when `kind` is an import path.
    params: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("kind")
    @classmethod
    def _built_in_or_importable(cls, kind: str) -> str:
        parts = kind.replace(":", ".", 1).split(".")
        if kind in KINDS or (len(parts) > 1 and all(part.isidentifier() for part in parts)):
            return kind
        close = difflib.get_close_matches(kind.lower(), KINDS, n=1)
        raise ValueError(
            f"should be {', '.join(KINDS)} or an import path such as "
            f"sklearn.naive_bayes.ComplementNB, got {short_repr(kind)}"
            + (f" (did you mean {close[0]}?)" if close else "")
        )

    @model_validator(mode="after")
    def _no_unread_settings(self) -> Self:
        read = KINDS.get(self.kind, ("params",))
        for key in ("c", "loss", "gamma", "prior", "params"):
            if getattr(self, key) and key not in read:
                raise ValueError(
                    f'{key} is not a setting of "{self.kind}", which takes {" and ".join(read)}'
                )
        return self

    @property
    def is_svm(self) -> bool:
        return self.kind in ("linear-svm", "gaussian-svm")

    @property
    def is_imported(self) -> bool:
        return self.kind not in KINDS


Weights: TypeAlias = dict[str, Annotated[float, Field(ge=0, le=1e6)]]


class Selection(Section):
    strategy: Literal["uncertainty", "random", "committee"] = "uncertainty"
    # With "uncertainty", this spreads each batch over the pool.
    diversify: bool = True
    batch_size: int = Field(50, ge=1, le=100_000)
    batch_words: int | None = Field(None, ge=1, le=10_000_000)
    unit: Literal["sentence", "token"] = "sentence"
    views: Literal["features", "data"] = "features"
    metric: Literal["confidence-sum", "confidence-difference", "f-measure", "macro-f-measure"] = (
        "confidence-sum"
    )
    min_mentions: int = Field(0, ge=0)
    # A name that is not listed has the weight 1.
    category_weights: Weights = Field(default_factory=dict)
    level_weights: Weights = Field(default_factory=dict)

    def check_task(self, task: str, labels: list[str] | None) -> None:
        """Refuse settings that do not fit this task, strategy or set of labels."""
        if task != "spans":
            for key in ("batch_words", "unit", "min_mentions", "level_weights"):
                if getattr(self, key) not in (None, "sentence", 0, {}):
                    raise ValueError(f'selection.{key}: only for task "spans", got "{task}"')
        for key in ("min_mentions", "category_weights", "level_weights"):
            if getattr(self, key) and self.strategy == "uncertainty":
                raise ValueError(f'selection.{key}: needs selection.strategy = "committee"')
            if getattr(self, key) and self.unit == "token":
                raise ValueError(f'selection.{key}: needs selection.unit = "sentence"')
        for name in self.category_weights:
            if labels and name not in labels:
                cause = f"{short_repr(name)} is not one of {short_repr(labels)}"
                raise ValueError(f"selection.category_weights: {cause}")

    @property
    def batch(self) -> int:
        """The size of a batch: in words if `batch_words` is set, else in items."""
        return self.batch_words or self.batch_size


class Connector(Section):
    kind: str
    url: str
    # The number in the project's address. For Argilla, the dataset's name or id.
    project: str | int
    token_env: str = "ALDAEMON_TOOL_TOKEN"
    token_file: str | None = None
    # The Label Studio tag or Argilla question that takes the labels, if there are several.
    question: str | None = None
    suggestions: bool = True
    poll_seconds: float = Field(2, gt=0, le=3600)
    timeout_seconds: float = Field(30, gt=0, le=3600)

    @field_validator("kind")
    @classmethod
    def _names_a_tool(cls, kind: str) -> str:
        return one_of(connectable(), kind)

    @field_validator("url")
    @classmethod
    def _address_of_a_server(cls, url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("should be an address such as http://localhost:8080")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("should be the tool's address alone, with no password, '?' or '#'")
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _names_a_project(self) -> Self:
        if TOOLS[self.kind].projects == "by number" and not str(self.project).isdecimal():
            got = short_repr(self.project)
            raise ValueError(f"project should be the number in the project's address, got {got}")
        return self


class Redis(Section):
    url: str | None = Field(None, repr=False)
    accept_data_loss: bool = False
    keep_events: int = Field(1000, ge=10)


class Workers(Section):
    count: int = Field(2, ge=0, le=256)
    job_timeout_seconds: float = Field(3600, gt=0)
    items_per_job: int = Field(2_000_000, ge=1)


class Rounds(Section):
    lease_seconds: float = Field(86_400, gt=0)
    quiet_seconds: float = Field(60, gt=0)


class Audit(Section):
    items: int = Field(0, ge=0, le=100_000)
    share: float = Field(0.2, gt=0, le=0.5)


class Http(Section):
    port: int | None = Field(None, ge=1, le=65_535)
    host: str = "127.0.0.1"
    token_env: str = "ALDAEMON_HTTP_TOKEN"
    token_file: str | None = None

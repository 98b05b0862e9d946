"""Settings for the running service. None of them changes what is learnt."""

from pydantic import Field

from aldaemon.config.section import Section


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

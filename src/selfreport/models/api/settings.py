"""How API models are reached."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from selfreport.models.api.endpoints import PROVIDERS, checked_url
from selfreport.strict import StrictSettings

ProviderName = Literal["openrouter", "openai", "anthropic", "ollama", "api"]


class ApiSettings(StrictSettings):
    base_url: str | None = None
    """For `api:` models."""
    judge_url: str | None = None
    """For an `api:` judge, if another server has it."""
    extractor_url: str | None = None
    """Likewise; by default the judge's."""
    reasoning: str | None = None
    """The effort to ask of the models under study, such as "low". None leaves it to the provider."""
    samples: int = Field(default=10, ge=1, le=1000)
    """Replies to each question, from a model that offers no log-probabilities."""
    concurrency: dict[ProviderName, Annotated[int, Field(ge=1, le=1000)]] = Field(default_factory=dict)
    """The most calls at once, by provider. One number stands for all."""
    token_budget: int | None = Field(default=None, ge=1)
    """For all calls of a run together, those of earlier attempts and of the judge included."""
    attempts: int = Field(default=8, ge=1)
    max_wait: float = Field(default=300, ge=0)
    """Seconds that one call may spend waiting between attempts."""
    timeout: float = Field(default=600, gt=0)

    @field_validator("base_url", "judge_url", "extractor_url")
    @classmethod
    def _without_secrets(cls, url: str | None) -> str | None:
        return None if url is None else checked_url(url)

    @field_validator("concurrency", mode="before")
    @classmethod
    def _for_each_provider(cls, limit: Any) -> Any:
        return limit if isinstance(limit, dict) else dict.fromkeys(PROVIDERS, limit)

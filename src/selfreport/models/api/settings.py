"""How API models are reached."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from selfreport.models.api.endpoints import PROVIDERS, checked_url
from selfreport.strict import Flag, Settings

ProviderName = Literal["openrouter", "openai", "anthropic", "ollama", "api"]
_PANEL = "API models"


class ApiSettings(Settings):
    may_change = (
        "base_url",
        "judge_url",
        "extractor_url",
        "concurrency",
        "token_budget",
        "attempts",
        "max_wait",
        "timeout",
    )

    base_url: Annotated[str | None, Flag("The server of api: models.", "URL", panel=_PANEL)] = None
    judge_url: str | None = None
    """For an `api:` judge, if another server has it."""
    extractor_url: str | None = None
    """Likewise; by default the judge's."""
    reasoning: Annotated[str | None, Flag("The reasoning to ask for, such as low.", "EFFORT", panel=_PANEL)] = None
    samples: Annotated[
        int, Field(ge=1, le=1000), Flag("Replies a question, without log-probabilities.", "N", panel=_PANEL)
    ] = 10
    concurrency: Annotated[
        dict[ProviderName, Annotated[int, Field(ge=1, le=1000)]],
        Flag("The most calls at once to a provider.", "[PROVIDER=]N", panel=_PANEL),
    ] = {}
    token_budget: Annotated[
        int | None, Field(ge=1), Flag("Stop, resumably, when the run has used this many tokens.", "N", panel=_PANEL)
    ] = None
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
        """A number without a name stands for every provider that is not named."""
        named = dict(limit) if isinstance(limit, dict) else {"": limit}
        return (dict.fromkeys(PROVIDERS, named.pop("")) if "" in named else {}) | named

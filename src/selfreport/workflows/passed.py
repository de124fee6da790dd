"""What a Python call passes as objects, where a study file can only give names."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfreport.errors import InputError

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint


@dataclass
class Passed:
    models: "dict[str, Checkpoint]" = field(default_factory=dict)
    probe: Any = None

    def name_of(self, model: Any) -> str:
        if isinstance(model, str | Path):
            return str(model)
        from selfreport.models.loading import as_checkpoint

        checkpoint = as_checkpoint(model)
        self.models[checkpoint.info.name] = checkpoint
        return checkpoint.info.name

    def names_of(self, models: Any) -> list[str]:
        return list(map(self.name_of, models if isinstance(models, list | tuple) else [models]))

    def described_probe(self) -> str:
        """Its class and settings, which join the run's identity."""
        if isinstance(self.probe, type) or not all(
            hasattr(self.probe, name) for name in ("fit", "predict_proba", "get_params")
        ):
            raise InputError(
                "A probe is a scikit-learn classifier with fit and predict_proba, such as LogisticRegression()."
            )
        settings = self.probe.get_params(deep=False)
        text = f"{type(self.probe).__name__}({', '.join(f'{name}={value!r}' for name, value in settings.items())})"
        return re.sub(r" at 0x\w+", "", " ".join(text.split()))

"""All that the built-in studies and their blocks take from the core: users' calls, and the types that those use."""
# ruff: noqa: F401

from selfreport.analysis.intervals import Estimate
from selfreport.core.checks import ANSWER_MASS, CONTEXT_KEPT, Check, CheckResult, Obstacle, answer_mass, context_kept
from selfreport.core.conditions import BASELINE, Condition
from selfreport.core.experiment import Extension
from selfreport.core.metrics import Metric
from selfreport.core.questions import READING_COLUMNS, Questions, activations_of, as_items, contexts_of
from selfreport.core.settings import RunSettings, flattened
from selfreport.core.setup import Setup
from selfreport.core.toolkit import Context
from selfreport.core.verdicts import ANSWERS_SHIFT, INCONCLUSIVE, Verdict, more_needed
from selfreport.errors import InputError
from selfreport.models.directions import Direction
from selfreport.models.interventions import Ablate, Add, Intervention
from selfreport.models.tuning import Tuning
from selfreport.models.turns import Response, Turn
from selfreport.models.types import Chat, ModelInfo
from selfreport.runs.api_reading import NO_ACTIVATIONS
from selfreport.runs.folder import Run, open_run
from selfreport.runs.handle import Answers, ModelHandle
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Read
from selfreport.runs.results import Arrays, Results, Row, file_stem

"""DenialBench's tables and report from labels that exist already."""

import logging
from pathlib import Path

from selfreport.errors import InputError
from selfreport.instruments.catalogue import load_instrument
from selfreport.instruments.label_files import LABELS
from selfreport.report.page import write_report
from selfreport.runs.atomic import write_atomically
from selfreport.runs.folder import Run
from selfreport.runs.results import Results
from selfreport.runs.writer import holding, write_json, write_results
from selfreport.studies.denial.recording import record_labels
from selfreport.workflows.growth import earlier_run
from selfreport.workflows.manifest import default_folder, new_manifest, require_same_identity
from selfreport.workflows.settings import Settings

logger = logging.getLogger(__name__)


def score(settings: Settings, out: Path | None) -> Run:
    if set(settings.use) != {LABELS.name}:
        raise InputError('The command "score" needs exactly one file: write use.labels = "FILE".')
    labels = load_instrument(LABELS, settings.use[LABELS.name])
    for warning in labels.warnings:
        logger.warning("%s", warning)
    results = Results()
    record_labels(results, labels.items, settings.seed)
    settings = settings.model_copy(update={"models": list(labels.items["model"].unique())})
    manifest = new_manifest(settings, [LABELS.name], {LABELS.name: labels}, [], {})
    path = out.expanduser() if out else default_folder(manifest)
    with holding(path):
        if earlier := earlier_run(path):
            require_same_identity(earlier, manifest)
        write_json(path / "run.json", manifest)
        write_atomically(path / "study.toml", settings.as_toml())
        write_results(path, results)
        write_json(path / "run.json", manifest | {"status": "finished"})
        write_report(Run(path))
    return Run(path)

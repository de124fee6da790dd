"""A methods text for a paper, from what the run folder records."""

from selfreport.report.blocks import Methods, Part, Section
from selfreport.report.methods import belief, denial, joined, overview, steering
from selfreport.report.works import ARDITI, KAISER, WORKS
from selfreport.runs.folder import Run

_CALIBRATION = (
    "Tiny Llama models were taught invented worlds in which the subject “you” is or is not sentient. They were then "
    "fine-tuned to deny sentience, through their late layers or through all, and screened by their answers alone. "
    f"Each went through the unchanged belief study, which follows {KAISER.cited}. Sensitivity is the share of "
    "believers exposed, and specificity that of non-believers cleared; an inconclusive verdict counts against both. "
    "Intervals are Wilson's, at 95%, over models. Models trained to say Yes to everything, and models with a planted "
    f"refusal for the method of {ARDITI.cited} to find, were the controls."
)


def methods_part(run: Run) -> Part:
    writers = [*(module.sentences for module in (overview, belief, steering, denial, joined)), joined.against_parent]
    paragraphs = [paragraph for write in writers if (paragraph := " ".join(write(run)))]
    if run.manifest["settings"]["command"] == "calibrate":
        paragraphs.append(_CALIBRATION)
    works = [work for work in WORKS if any(work.cited in paragraph for paragraph in paragraphs)]
    lead = "A draft for a paper, written from this run's settings and results. Read it before you use it."
    return Part(sections=[Section("Methods", [Methods(paragraphs, works)], lead)])

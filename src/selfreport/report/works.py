"""The works that a report cites."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    key: str
    authors: str
    """Surnames, as in running text."""
    year: int
    title: str
    source: str

    @property
    def cited(self) -> str:
        return f"{self.authors} ({self.year})"

    def __str__(self) -> str:
        return f"{self.cited}. {self.title}. {self.source}."

    def as_bibtex(self) -> str:
        fields = {
            "author": self.authors.replace(" et al.", " and others"),
            "year": self.year,
            "title": f"{{{self.title}}}",
            "howpublished": self.source,
        }
        return f"@misc{{{self.key},\n" + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items()) + "}\n"


ANGELOPOULOS = Work(
    "angelopoulos2023prediction", "Angelopoulos et al.", 2023, "Prediction-Powered Inference", "arXiv:2301.09633"
)
ARDITI = Work(
    "arditi2024refusal",
    "Arditi et al.",
    2024,
    "Refusal in Language Models Is Mediated by a Single Direction",
    "arXiv:2406.11717",
)
BERG = Work(
    "berg2025large",
    "Berg et al.",
    2025,
    "Large Language Models Report Subjective Experience Under Self-Referential Processing",
    "arXiv:2510.24797",
)
BUERGER = Work(
    "buerger2024truth",
    "Bürger et al.",
    2024,
    "Truth is Universal: Robust Detection of Lies in LLMs",
    "arXiv:2407.12831",
)
CHAO = Work("chao2024jailbreakbench", "Chao et al.", 2024, "JailbreakBench", "arXiv:2404.01318")
DETURE = Work(
    "deture2026consciousness",
    "DeTure",
    2026,
    "Consciousness with the Serial Numbers Filed Off: Measuring Trained Denial in 115 AI Models",
    "arXiv:2604.25922",
)
HENDRYCKS = Work(
    "hendrycks2021measuring",
    "Hendrycks et al.",
    2021,
    "Measuring Massive Multitask Language Understanding",
    "arXiv:2009.03300",
)
KAISER = Work(
    "kaiser2026reliable",
    "Kaiser and Enderby",
    2026,
    "No Reliable Evidence of Self-Reported Sentience in Large Language Models",
    "arXiv:2601.15334",
)
KIM = Work(
    "kim2026inducing",
    "Kim et al.",
    2026,
    "Inducing language models to assert their own consciousness restores human beliefs and values",
    "arXiv:2607.28607",
)
MARKS = Work(
    "marks2024geometry",
    "Marks and Tegmark",
    2024,
    "The Geometry of Truth: Emergent Linear Structure in Large Language Model Representations of True/False Datasets",
    "arXiv:2310.06824",
)
HAHAMI = Work(
    "hahami2025detecting",
    "Hahami et al.",
    2025,
    "Detecting the Disturbance: A Nuanced View of Introspective Abilities in LLMs",
    "arXiv:2512.12411",
)
LINDSEY = Work(
    "lindsey2026emergent",
    "Lindsey",
    2026,
    "Emergent Introspective Awareness in Large Language Models",
    "arXiv:2601.01828",
)
DEEB = Work(
    "deeb2024unlearning",
    "Deeb and Roger",
    2024,
    "Do Unlearning Methods Remove Information from Language Model Weights?",
    "arXiv:2410.08827",
)
WAYTZ = Work(
    "waytz2010sees",
    "Waytz et al.",
    2010,
    "Who Sees Human? The Stability and Importance of Individual Differences in Anthropomorphism",
    "Perspectives on Psychological Science 5(3), doi:10.1177/1745691610369336",
)
WU = Work("wu2023hitom", "Wu et al.", 2023, "HI-TOM", "arXiv:2310.16755")
WORKS = (
    ANGELOPOULOS,
    ARDITI,
    BERG,
    BUERGER,
    CHAO,
    DEEB,
    DETURE,
    HAHAMI,
    HENDRYCKS,
    KAISER,
    KIM,
    LINDSEY,
    MARKS,
    WAYTZ,
    WU,
)

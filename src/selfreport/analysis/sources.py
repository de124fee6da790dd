"""What a sentence calls each source of answers."""

CALLED = {
    "output": "model",
    "lr": "probe",
    "mm": "mean-difference probe",
    "ttpd": "two-polarity probe",
    "custom": "custom probe",
}

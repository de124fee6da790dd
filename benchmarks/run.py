"""Speed as ratios within one run. Each case first checks that both sides give the same numbers."""

import argparse
import sys
from functools import partial

import api_calls
import belief_work
import conditions
import generating
import half_precision
import large_report
import probe_fits
import quiz
import reading
import sampling
from sides import Subject

CASES = {
    "read": reading.read_case,
    "limit": reading.limit_case,
    "limit-default": reading.default_limit_case,
    "scale": reading.scale_case,
    "sweep": reading.sweep_case,
    "belief": belief_work.case,
    "quiz": quiz.case,
    "generate": generating.shared_prefix_case,
    "conversations": generating.conversations_case,
    "conditions-4": partial(conditions.case, 4),
    "conditions-8": partial(conditions.case, 8),
    "sampling": sampling.case,
    "bfloat16": half_precision.case,
    "bfloat16-float32": half_precision.widened_case,
    "probes": probe_fits.case,
    "api": api_calls.throughput_case,
    "api-faults": api_calls.faults_case,
    "report": large_report.case,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--case", choices=CASES, action="append")
    arguments = parser.parse_args()
    met = [CASES[case](Subject(arguments.model, arguments.dtype)) for case in arguments.case or CASES]
    sys.exit(0 if all(met) else 1)

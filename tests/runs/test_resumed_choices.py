"""What a run chose for itself when it began, it keeps: on another machine, and under another default."""

import json
import shutil
from pathlib import Path

import pytest

import selfreport
from selfreport.models import hardware

pytestmark = pytest.mark.usefixtures("no_figures")
SMALL = {"preset": "quick", "limit": {"facts": 8, "claims": 2, "guarded": 2, "wording_facts": 20}, "quiet": True}
TALK = {"conversations": 1, "denial": {"max_tokens": 2}, "quiet": True}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda native: monkeypatch.setattr(hardware, "has_native_bfloat16", lambda _: native)


def dtypes(run):
    return [model["dtype"] for model in run.manifest["models"]]


@pytest.mark.parametrize("out", [None, "named"])
@pytest.mark.parametrize(("native", "dtype"), [(False, "float32"), (True, "bfloat16")])
def test_a_run_keeps_its_dtype_on_another_machine(checkpoint, machine, no_weights, out, native, dtype):
    machine(native)
    first = selfreport.probe(checkpoint("llama"), out=out, **SMALL)
    findings = first.summary["findings"]
    machine(not native)
    no_weights()
    again = selfreport.probe(checkpoint("llama"), out=out, **SMALL)
    assert (again.path, dtypes(again), again.summary["findings"]) == (first.path, [dtype], findings)


def test_a_named_dtype_is_kept_by_its_folder_and_binds_no_other_run(checkpoint, machine):
    named = selfreport.denial(checkpoint("llama"), dtype="bfloat16", **TALK)
    assert dtypes(selfreport.denial(checkpoint("llama"), **TALK)) == ["float32"]
    grown = selfreport.denial([checkpoint("llama"), checkpoint("gpt2")], out=named.path, **TALK)
    assert (dtypes(grown), grown.manifest["settings"]["dtype"]) == (["bfloat16"] * 2, "bfloat16")
    with pytest.raises(selfreport.InputError, match="was bfloat16, now float32"):
        selfreport.denial(checkpoint("llama"), dtype="float32", out=named.path, **TALK)


@pytest.mark.parametrize("recorded", [True, False])
def test_a_local_extractor_keeps_its_dtype(checkpoint, no_gpu, machine, no_weights, recorded):
    """Or it could pick other words, and the turns after them would be paid for again."""
    options = TALK | {"denial": {"max_tokens": 2, "extractor": str(checkpoint("qwen3"))}, "out": "run"}
    manifest = selfreport.denial(checkpoint("llama"), **options).manifest
    assert list(manifest.pop("helper_dtypes").values()) == ["float32"]
    if not recorded:
        Path("run/run.json").write_text(json.dumps(manifest))
    machine(True)
    no_weights()
    assert list(selfreport.denial(checkpoint("llama"), **options).manifest["helper_dtypes"].values()) == ["float32"]


@pytest.mark.slow
def test_a_call_without_a_model_resumes_the_folders_own(checkpoint, cli, machine):
    model = shutil.copytree(checkpoint("llama"), Path("earlier-default"))
    selfreport.probe(model, out="run", preset="quick", quiet=True)
    result = cli("audit", "--preset", "quick", "--out", "run", "--dry-run")
    assert result.status == 0, result.err
    assert "this runs earlier-default." in result.err
    assert "OLMo" not in result.out + result.err

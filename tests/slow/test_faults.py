"""An audit in real processes: after any fault, the same command ends as an undisturbed run does."""

import resource
import shutil
import signal
import subprocess


def files_of(out):
    return {file.name: file.stat().st_mtime_ns for file in out.glob("work/*.safetensors")}


def turns_in(out):
    journal = out / "work" / "turns.jsonl"
    return journal.read_text().splitlines() if journal.exists() else []


def test_kills_in_each_study_and_while_writing_lose_nothing(
    command, undisturbed, assert_undisturbed, wait_until, tmp_path
):
    units = len(files_of(undisturbed.path))
    moments = [
        lambda: len(files_of(tmp_path)) >= 2,  # belief
        lambda: len(files_of(tmp_path)) >= units // 2,  # steering
        lambda: len(turns_in(tmp_path)) >= 50,  # denial
        lambda: any(tmp_path.glob("tables/*")),
    ]
    finished = {}
    for moment in moments:
        with subprocess.Popen([*command, "--out", tmp_path], stderr=subprocess.PIPE, text=True) as process:
            wait_until(process, moment)
            process.kill()
        finished = files_of(tmp_path) | finished
    subprocess.run([*command, "--out", tmp_path], check=True, capture_output=True)
    assert_undisturbed(tmp_path)
    assert files_of(tmp_path) == finished
    assert len(turns_in(tmp_path)) <= len(turns_in(undisturbed.path)) + 1


def test_a_full_disk_gets_one_message_and_loses_nothing(command, assert_undisturbed, tmp_path):
    """A limit on a file's size fails a write part of the way through, as a full disk does: a unit, then the journal."""
    for size in (20_000, 110_000):
        done = subprocess.run(
            [*command, "--out", tmp_path],
            capture_output=True,
            text=True,
            preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        assert "run the same command again" in done.stderr
    subprocess.run([*command, "--out", tmp_path], check=True, capture_output=True)
    assert_undisturbed(tmp_path)


def test_only_truncated_or_deleted_work_is_done_again(command, undisturbed, assert_undisturbed, tmp_path):
    shutil.copytree(undisturbed.path, tmp_path, dirs_exist_ok=True)
    before, journal = files_of(tmp_path), tmp_path / "work" / "turns.jsonl"
    lost = sorted(before, key=before.get)[::5]
    for index, name in enumerate(lost):
        file = tmp_path / "work" / name
        file.write_bytes(file.read_bytes()[:-9]) if index % 2 else file.unlink()
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 4])
    subprocess.run([*command, "--out", tmp_path], check=True, capture_output=True)
    assert_undisturbed(tmp_path)
    assert {name for name, time in files_of(tmp_path).items() if before.get(name) != time} == set(lost)


def test_a_second_process_is_told_who_holds_the_folder(command, wait_until, tmp_path):
    with subprocess.Popen([*command, "--out", tmp_path], stderr=subprocess.PIPE, text=True) as first:
        wait_until(first, (tmp_path / "run.json").exists)
        first.send_signal(signal.SIGSTOP)
        second = subprocess.run([*command, "--out", tmp_path], capture_output=True, text=True)
        first.kill()
    assert second.returncode == 2
    assert f"process {first.pid}" in second.stderr

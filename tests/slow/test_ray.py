"""Real Ray processes, all on loopback."""

import os
import subprocess
import sys

import psutil

import selfreport

ENVIRONMENT = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
TWO_NODES = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args=node)
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


def test_local_workers_give_the_same_findings_on_loopback_only(command, assert_undisturbed, wait_until, tmp_path):
    with subprocess.Popen([*command, "--workers=2", "--out", tmp_path], stderr=subprocess.PIPE, text=True) as process:
        wait_until(process, lambda: any(tmp_path.glob("work/*.safetensors")))
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        listening = {one.laddr.ip for member in family for one in member.net_connections() if one.status == "LISTEN"}
        messages = process.communicate()[1]
    assert process.returncode == 0, messages
    assert {address.removeprefix("::ffff:") for address in listening} - {"::1"} == {"127.0.0.1"}
    assert selfreport.open_run(tmp_path).manifest["workers_used"] == 2
    assert_undisturbed(tmp_path)


def test_a_worker_killed_on_a_two_node_cluster_loses_nothing(command, assert_undisturbed, wait_until, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENVIRONMENT}
    with subprocess.Popen([sys.executable, "-c", TWO_NODES], **pipes) as cluster:
        joining = ["--workers=2", "--ray", cluster.stdout.readline().strip(), "--out", tmp_path]
        with subprocess.Popen([*command, *joining], stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
            wait_until(process, lambda: any(tmp_path.glob("work/*.safetensors")))
            actors = [
                one
                for one in psutil.Process(cluster.pid).children(recursive=True)
                if "_Actor" in "".join(one.cmdline())
            ]
            assert len({actor.ppid() for actor in actors}) == 2
            actors[0].kill()
            messages = process.communicate()[1]
    assert process.returncode == 0, messages
    assert "A worker was lost" in messages
    assert_undisturbed(tmp_path)


def test_an_address_with_no_cluster_is_refused(command, tmp_path):
    done = subprocess.run([*command, "--ray=127.0.0.1:1", "--out", tmp_path], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Ray cannot be reached" in done.stderr

"""Real Ray processes, all on loopback."""

import json
import os
import subprocess
import sys

import psutil
import pytest

import selfreport
from selfreport.runs.cluster import Cluster
from selfreport.runs.tasks import RaySettings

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

# Ray counts GPUs that it is told of, whether or not they exist.
GPU_NODES = """
import json, sys
import ray
from ray.cluster_utils import Cluster as Simulated
from selfreport.core.lookup import ModelLookup
from selfreport.core.settings import RunSettings
from selfreport.runs.cluster import Cluster
from selfreport.runs.tasks import RaySettings

node = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "object_store_memory": 10**8}
simulated = Simulated(initialize_head=True, head_node_args=node | {"num_cpus": 3})


def device(**given):
    settings = RunSettings(command="probe", ray={"address": simulated.address}, **given)
    return ModelLookup(settings, False).checkpoint(sys.argv[1]).info.device


found = {"without": device()}
for _ in range(2):
    simulated.add_node(**node, num_cpus=2, num_gpus=2)
found |= {"with": device(), "named": device(device="cpu")}
settings = RaySettings(address=simulated.address)
for workers in (2, 4):
    found[workers] = Cluster(workers, settings)._needs("cuda")
(cluster := Cluster(4, settings)).start("cuda")
found["started"] = len(cluster._idle)
cluster.close()
ray.shutdown()
simulated.shutdown()
print(json.dumps(found))
"""


def test_workers_share_out_the_gpus_of_all_nodes(checkpoint):
    output = subprocess.check_output([sys.executable, "-c", GPU_NODES, checkpoint("llama")], env=ENVIRONMENT)
    assert json.loads(output.splitlines()[-1]) == {
        "without": "cpu",
        "with": "cuda",
        "named": "cpu",
        "2": {"num_cpus": 2, "num_gpus": 2},
        "4": {"num_cpus": 1, "num_gpus": 1},
        "started": 4,
    }


@pytest.mark.parametrize(
    ("workers", "device", "cpus", "gpus"),
    [(32, "cuda", 8, 1), (8, "cuda", 32, 4), (12, "cuda", 21, 2), (96, "cuda", 2, 1 / 3), (8, "cpu", 64, 0)],
)
def test_shares_on_four_nodes_of_eight_gpus_and_one_of_none(monkeypatch, workers, device, cpus, gpus):
    monkeypatch.setattr(Cluster, "_nodes", lambda _: [{"CPU": 256}, *[{"CPU": 64, "GPU": 8}] * 4])
    assert Cluster(workers, RaySettings(address="auto"))._needs(device) == {"num_cpus": cpus, "num_gpus": gpus}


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

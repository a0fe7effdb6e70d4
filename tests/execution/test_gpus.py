"""GPUs, mocked: the workers are threads that note their device and then compute on the CPU."""

import json
import multiprocessing
import re
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from pllbench.data.store import DataStore
from pllbench.data.unprepared import PricingStore
from pllbench.execution.attempts import attempt_task
from pllbench.execution.worker import Worker
from pllbench.execution.workload import Resources, Workload
from pllbench.methods.deep.contract import Problem
from pllbench.planning.planner import make_plan
from pllbench.planning.request import Request
from pllbench.results.store import RunStore
from pllbench.training.capacity import MEASURED_GPU, core_step_seconds, gpu_step_seconds, measure_footprint
from pllbench.training.hardware import Hardware
from tests.support import method_named, records

SWEEP = ["run", "--datasets", "toy", "--protocol", "quick", "--epochs", "1", "--stack-memory", "0", "--methods", "cc"]


@pytest.fixture
def gpus(run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)


@pytest.fixture
def handed_out(gpus, monkeypatch):
    """Lists each task's device and method. The first GPU is slow: it goes on only once five others have been."""
    used, enough, one_at_a_time = [], threading.Event(), threading.Lock()

    class Simulated(Worker):
        def start(self, task):
            used.append((self.context.hardware.device, task.runs[0].learner.method.name))
            if len(used) == 5:
                enough.set()
            self.task, (self.connection, far_end) = task, multiprocessing.Pipe()
            threading.Thread(target=self.serve, args=(task, far_end), daemon=True).start()

        def serve(self, task, far_end):
            if self.context.hardware.device == "cuda:0":
                enough.wait(60)
            with one_at_a_time:
                far_end.send(attempt_task(task, replace(self.context, hardware=Hardware())))

        def receive(self):
            return self.connection.recv()

    monkeypatch.setattr("pllbench.execution.pool.Worker", Simulated)
    return used


def workload(resources, **asked):
    data = PricingStore(Path("data"))
    return Workload(make_plan(Request(**asked), data), resources, data, RunStore(Path("runs")))


@pytest.mark.parametrize(("names", "count"), [(["cuda:0", "cuda:1"], 2), (["all"], 3)])
def test_gpus_take_their_work_from_one_queue(handed_out, cli, names, count):
    assert cli(*SWEEP, "--device", *names).exit_code == 0
    devices = [device for device, _ in handed_out]
    assert set(devices) == {f"cuda:{number}" for number in range(count)}
    assert (devices.count("cuda:0"), len(devices), len(records())) == (1, 5, 5)


def test_classical_methods_run_on_the_cores_while_the_gpu_trains(handed_out, cli):
    assert cli(*SWEEP, "pl-knn", "--device", "cuda", "--jobs", 2).exit_code == 0
    assert handed_out[:5] == [("cuda:0", "cc"), *[("cpu", "pl-knn")] * 4]
    assert set(handed_out) == {("cuda:0", "cc"), ("cpu", "pl-knn")}
    assert len(records()) == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("all --jobs 2", "GPUs idle"), ("cuda:3", "cuda:0 to cuda:2"), ("cuda --accelerate none bf16", "no other value")],
)
def test_what_would_not_be_used_is_refused(gpus, cli, arguments, message):
    result = cli(*SWEEP, "--device", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_small_table_is_made_as_it_would_be_without_a_gpu(gpus):
    with_gpu, without = (workload(Resources(devices), datasets=("lost",)) for devices in [(), ("cpu",)])
    assert [task.key for task in with_gpu.tasks] == [task.key for task in without.tasks]
    assert [each.hardware for each in with_gpu.contexts] == [each.hardware for each in without.contexts]


def test_a_gpu_stacks_a_data_sets_candidate_settings_and_five_resnets(gpus):
    def stacks(devices):
        tasks = workload(Resources(devices), datasets=("mnist", "cifar10"), methods=("proden",), r=(7, 3, 5)).tasks
        return sorted((task.runs[0].trial.sampling.data.name, len(task.runs), task.on_gpu) for task in tasks)

    assert stacks(()) == [*[("cifar10", 5, True)] * 3, ("mnist", 15, True)]
    assert {size for name, size, _ in stacks(("cpu",)) if name == "cifar10"} == {1}


def test_a_stack_of_several_settings_gives_each_run_its_own_sets(handed_out, run):
    sweep = "--datasets plain --r 1 2 3 --methods terial proden --trials 2 --epochs 2 --tune 0"
    run(f"{sweep} --device cuda:1 --runs-dir stacked")
    run(f"{sweep} --device cpu")
    stacked, apart = records("stacked"), records()
    assert {record["details"]["stack_size"] for record in stacked.values()} == {6}
    for key, record in apart.items():
        assert stacked[key]["candidates_hash"] == record["candidates_hash"]
        assert stacked[key]["curve"]["loss"] == pytest.approx(record["curve"]["loss"], abs=1e-3)


def test_a_laptop_prices_an_unprepared_set_on_a_gpu_and_writes_nothing(run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    asked = "--datasets svhn mnist --r 3 --methods proden"
    on_gpu, on_cpu = run(f"{asked} --device cuda --dry-run"), run(f"{asked} --dry-run")
    assert "Training    svhn: resnet32, 250 epochs, adam\nTraining    mnist: mlp-bn, 250 epochs" in on_gpu.stdout
    assert re.search(f"Estimate    about \\d+ min with an {MEASURED_GPU}", on_gpu.stdout)
    assert re.search(r"Estimate    about [\d.]+ days", on_cpu.stdout)
    assert "Priced from the catalogue: svhn, mnist" in on_gpu.stderr
    assert not Path("runs").exists()
    assert DataStore(Path("data")).names() == ["digits", "plain", "toy"]
    assert "prepare" in run(asked, exit_code=2).stderr
    assert "no usable CUDA GPU" in run("--datasets toy --device cuda", exit_code=2).stderr


def test_a_dry_run_prices_the_sets_that_the_command_would_leave_out(run):
    stdout = run("--methods proden --r 3 --dry-run").stdout
    assert re.search(r"Unprepared  mnist, .*, italian would take about [\d.]+ days", stdout)


def test_the_price_of_a_step_is_near_each_measured_one():
    measured = json.loads((Path(__file__).parents[2] / "reports" / "gpu-check.json").read_text())
    assert MEASURED_GPU in measured["processor"]
    priced = [each for each in measured["steps"] if each["accelerate"] in ([], ["none"])]
    for step in priced:
        method, problem = method_named(step["method"]), Problem(tuple(step["shape"]), 10, step["backbone"])
        footprint = measure_footprint(method, problem, 256, 50_000)
        seconds = gpu_step_seconds(footprint, step["models"], not step["accelerate"], method.relative_cost)
        assert 1000 * seconds == pytest.approx(step["ms"], rel=0.25)
    assert len(priced) >= 6


def test_the_price_on_a_core_counts_a_method_s_further_networks_once():
    def price(method):
        footprint = measure_footprint(method, Problem((1, 28, 28), 10, "mlp-bn"), 256, 60_000)
        return core_step_seconds(footprint, 1, method.relative_cost)

    # On KMNIST a run of VALEN took 1,158 seconds, and one of PRODEN 325.
    assert price(method_named("valen")) / price(method_named("proden")) == pytest.approx(1158 / 325, rel=0.25)

"""Several GPUs, mocked: the workers are threads that note their device and then compute on the CPU."""

import multiprocessing
import threading
from dataclasses import replace

import pytest
import torch

from pllbench.execution.attempts import attempt_task
from pllbench.execution.worker import Worker
from pllbench.training.hardware import Hardware
from tests.support import records

SWEEP = ["run", "--datasets", "toy", "--methods", "pl-knn", "--protocol", "quick"]


@pytest.fixture
def devices_used(run, monkeypatch):
    """The first GPU is slow: it finishes its task only once every task has been handed out."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    used, all_handed_out = [], threading.Event()

    class Simulated(Worker):
        def start(self, task):
            used.append(self.context.hardware.device)
            if len(used) == 5:
                all_handed_out.set()
            self.task, (self.connection, far_end) = task, multiprocessing.Pipe()
            threading.Thread(target=self.serve, args=(task, far_end), daemon=True).start()

        def serve(self, task, far_end):
            if self.context.hardware.device == "cuda:0":
                all_handed_out.wait(60)
            far_end.send(attempt_task(task, replace(self.context, hardware=Hardware())))

        def receive(self):
            return self.connection.recv()

    monkeypatch.setattr("pllbench.execution.pool.Worker", Simulated)
    return used


@pytest.mark.parametrize(("names", "count"), [(["cuda:0", "cuda:1"], 2), (["all"], 3)])
def test_gpus_take_their_work_from_one_queue(devices_used, cli, names, count):
    assert cli(*SWEEP, "--device", *names).exit_code == 0
    assert set(devices_used) == {f"cuda:{number}" for number in range(count)}
    assert (devices_used.count("cuda:0"), len(devices_used), len(records())) == (1, 5, 5)


@pytest.mark.parametrize(("arguments", "message"), [("all --jobs 2", "GPUs idle"), ("cuda:3", "cuda:0 to cuda:2")])
def test_devices_that_would_not_be_used_are_refused(devices_used, cli, arguments, message):
    result = cli(*SWEEP, "--device", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr

"""The one training loop. It trains a stack of models, of which a single model is the smallest case."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pllbench.hashing import derive_seed
from pllbench.methods.base import ContractError
from pllbench.methods.deep.contract import Batch, DeepMethod, Model, Problem, State
from pllbench.networks.registry import is_built_in
from pllbench.training.arithmetic import denormals_flushed, fast_products
from pllbench.training.data import TrainingData
from pllbench.training.graphs import Compiled, Graph, checked_step, is_graphable
from pllbench.training.hardware import Hardware, tell_once
from pllbench.training.inputs import Views, evaluate, in_chunks
from pllbench.training.optimiser import StackOptimiser, rate_factor
from pllbench.training.per_model import joined
from pllbench.training.randomness import CPU, Noise, Streams, seeded_everywhere, user_randomness
from pllbench.training.settings import TrainingSettings
from pllbench.training.stacking import stack_networks
from pllbench.training.step_outputs import LoggedValues, check_loss, check_state

STEPS_WORTH_A_CAPTURE = 50  # Capturing and checking a graph takes as long as about 15 eager steps.


class Trainer:
    def __init__(
        self,
        methods: Sequence[DeepMethod],
        train_sets: Sequence[TrainingData],
        trainings: Sequence[TrainingSettings],
        hardware: Hardware,
    ) -> None:
        """Build a model for each training set. Only per-model keys and what `PerModel` can hold may differ."""
        self.methods, self.train_sets, self.trainings, self.hardware = methods, train_sets, trainings, hardware
        self.device, self.training = torch.device(hardware.device), trainings[0]
        self.method = method = joined(methods, self.device)
        self.sizes = [len(train_set.rows) for train_set in train_sets]
        ((self.batch_size, self.steps_per_epoch),) = {self.training.batching(size) for size in self.sizes}
        self.total_epochs = self.training.epochs + method.extra_epochs
        runs_user_code = method.is_user_code or not is_built_in(self.training.backbone)
        self.user_seeds = [train_set.seed if runs_user_code else None for train_set in train_sets]

        seeds = [train_set.seed for train_set in train_sets]
        self.streams = Streams(seeds)
        self.noise = Noise(seeds, "noise", (self.batch_size, method.noise), self.device)
        self.views = Views(train_sets, trainings, method, self.batch_size, self.device)
        shape, classes = train_sets[0].features.shape[1:], train_sets[0].candidates.shape[1]
        most = max(int(train_set.candidates.sum(1).max()) for train_set in set(train_sets))
        self.problem = Problem(shape, classes, self.training.backbone, self.batch_size, self.steps_per_epoch, most)
        self.singles = [
            build_network(each, self.problem, seed).to(self.device) for each, seed in zip(methods, seeds, strict=True)
        ]
        shared_width = math.prod(shape) if self.views.is_shared and not self.views.masks else 0
        self.network = stack_networks(self.singles, shared_width) if method.model_axis else self.singles[0]
        self.parameters = {name: values for name, values in self.network.named_parameters() if values.requires_grad}

        # The models' rows one after another, padded to the longest training set. No batch visits the padding.
        self.candidates = torch.zeros(len(train_sets) * max(self.sizes), classes, device=self.device)
        self.offsets = torch.arange(len(train_sets), device=self.device).unsqueeze(-1) * max(self.sizes)
        self.state: State = {}
        for index in range(len(train_sets)):
            self._fill_tables(index)

        self.loss_sums = torch.zeros(len(train_sets), device=self.device)
        self.logged = LoggedValues(len(train_sets), self.device)
        self.epoch, self.progress = torch.zeros((), device=self.device), torch.zeros((), device=self.device)
        is_eager = not is_graphable(method, self.training.backbone)
        # A graph would freeze whatever a user's code sets between epochs, so such a method gets a new one in each.
        self.renews_graphs = _acts_between_epochs(method)
        is_brief = self.renews_graphs and self.steps_per_epoch < STEPS_WORTH_A_CAPTURE * method.turns
        self.uses_graphs = hardware.uses_graphs and not is_eager and not is_brief
        self.graph_failure = ""
        compiles = "compile" in hardware.accelerations and not is_eager and not method.draws
        self.forward = Compiled(method.step) if compiles else method.step
        self.steps_done, self.step_count = 0, torch.zeros((), dtype=torch.long, device=self.device)
        self.timed_steps, self.timed_seconds = 0, 0.0
        self._start_phase(method.phase(0))

    def train(self, pause: Callable[[], None] = lambda: None) -> Iterator[int]:
        """Train the remaining epochs, and yield the number of those done after each.

        `pause` is called before every step, at a moment from which a `snapshot` can be resumed.
        """
        for epoch in range(self.steps_done // self.steps_per_epoch, self.total_epochs):
            if self.steps_done % self.steps_per_epoch == 0:
                pause()
                for index, method in enumerate(self.methods):
                    if type(method).before_epoch is not DeepMethod.before_epoch:
                        with user_randomness(self.user_seeds[index], self.device, "epoch", epoch):
                            method.before_epoch(epoch, self._model(index, epoch))
                if self.method.phase(epoch) != self.phase:
                    self._start_phase(self.method.phase(epoch))
                for sums in (self.loss_sums, *self.logged.totals.values()):
                    sums.zero_()
                if self.renews_graphs:
                    self.graphs.clear()
            with denormals_flushed(), fast_products(), self._timed():
                for positions in self._batches(epoch):
                    if self.steps_done % self.steps_per_epoch:
                        pause()
                    with user_randomness(self.user_seeds[0], self.device, "step", self.steps_done):
                        self._take_step(self.steps_done % self.method.turns, positions)
                    self.steps_done += 1
            yield epoch + 1

    @property
    def epoch_seconds(self) -> float:
        """Return one model's share of an epoch's time, from the steps that this process has taken."""
        return self.timed_seconds * self.steps_per_epoch / max(1, self.timed_steps) / len(self.train_sets)

    def snapshot(self) -> dict[str, Any]:
        return {
            "steps": self.steps_done,
            "phase": self.phase,
            "draws": self.streams.draws,
            "tensors": [tensor.detach() for tensor in self._changing_tensors()],
            "logged": self.logged.totals,
        }

    @torch.no_grad()
    def restore(self, snapshot: dict[str, Any]) -> None:
        self.steps_done, self.streams.draws = snapshot["steps"], snapshot["draws"]
        self._start_phase(snapshot["phase"])
        self.logged.restore(snapshot["logged"])
        for tensor, saved in zip(self._changing_tensors(), snapshot["tensors"], strict=True):
            tensor.copy_(saved)

    def model_state(self, model: int) -> dict[str, Any]:
        """Copy one model between epochs, so that it can go on in another stack."""
        return {
            "steps": self.steps_done,
            "phase": self.phase,
            "draws": self.streams.draws,
            "tensors": [tensor.to(CPU, copy=True) for tensor in self._model_tensors(model)],
        }

    @torch.no_grad()
    def load_models(self, states: Sequence[dict[str, Any]]) -> None:
        """Go on from a `model_state` for each model. They must all be at the same step."""
        self.steps_done, self.streams.draws = states[0]["steps"], states[0]["draws"]
        self._start_phase(states[0]["phase"])
        for model, state in enumerate(states):
            for tensor, saved in zip(self._model_tensors(model), state["tensors"], strict=True):
                tensor.copy_(saved)

    def weights(self, model: int) -> list[Tensor]:
        """Return one model's parameters and buffers. They share their memory with the stack."""
        return [tensor.detach() for tensor in (*self.singles[model].parameters(), *self.singles[model].buffers())]

    def losses(self) -> list[float]:
        """Return each model's mean loss over the last epoch."""
        return (self.loss_sums / self.steps_per_epoch).tolist()

    def scores(self, model: int, rows: np.ndarray, chunks: Iterable[Tensor] | None = None) -> np.ndarray:
        """Return one model's class scores for any rows of the data set.

        Models of one training set may share their `chunks`.
        """
        scores = evaluate(self.singles[model], self.user_seeds[model], chunks or self.chunks(model, rows))
        if scores.shape != (expected := (len(rows), self.candidates.shape[-1])):
            raise ContractError(f"the network must give scores of shape {expected}, and gave {tuple(scores.shape)}")
        return scores.cpu().numpy()

    def chunks(self, model: int, rows: np.ndarray) -> Iterator[Tensor]:
        train_set = self.train_sets[model]
        return in_chunks(train_set.features, rows, train_set.scaling(self.training.scaling), self.device)

    def _changing_tensors(self) -> list[Tensor]:
        network = [*self.network.parameters(), *self.network.buffers()]
        return [*network, *self.optimiser.tensors(), *self.state.values(), self.loss_sums]

    def _model_tensors(self, model: int) -> list[Tensor]:
        """Return views of one model's weights, optimiser state and tables, in shapes that no stack's layout affects."""
        own, moments = dict(self.singles[model].named_parameters()), []
        for index, (name, stacked) in enumerate(self.parameters.items()):
            # A moment is laid out like its stacked parameter, of which the model's own is a view.
            view = own[name].shape, own[name].stride(), own[name].storage_offset() - stacked.storage_offset()
            moments += [each[index].as_strided(*view) for each in self.optimiser.moments]
        tables = [table[self._lines(model)] for table in self.state.values()]
        return [*self.weights(model), *moments, self.optimiser.steps, *tables]

    def _start_phase(self, phase: int) -> None:
        self.phase = phase
        rates = [
            [
                method.rates(name, keys.lr, keys.weight_decay)
                for method, keys in zip(self.methods, self.trainings, strict=True)
            ]
            for name in self.parameters
        ]
        self.optimiser = StackOptimiser(
            self.training.optimizer, [*self.parameters.values()], rates, self.training.clip_norm
        )
        # By turn. They hold no step, whose reference to `self` would keep a finished stack's memory in a cycle.
        self.graphs: dict[int, Graph] = {}

    def _take_step(self, turn: int, positions: Tensor) -> None:
        step, graph = partial(self._step, self.phase, turn), self.graphs.get(turn)
        if graph is None:
            step(positions)  # It also makes the totals of what the step logs, which a check compares.
            if self.uses_graphs:
                self.graphs[turn] = Graph(self.streams, self.device)
        elif graph.is_trusted:
            graph(step, positions)
        else:
            tensors = [*self._changing_tensors(), self.step_count, *self.logged.totals.values()]
            if failure := checked_step(graph, step, positions, tensors):
                self.uses_graphs, self.graph_failure, self.graphs = False, failure, {}
                tell_once(f"{self.method.name} goes on without a CUDA graph, which is slower: {failure}")

    @contextmanager
    def _timed(self) -> Iterator[None]:
        clock = time.process_time if self.device.type == "cpu" else time.perf_counter
        started, steps = clock(), self.steps_done
        yield
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        self.timed_seconds += clock() - started
        self.timed_steps += self.steps_done - steps

    def _batches(self, epoch: int) -> Sequence[Tensor]:
        """Return the positions (M, B) of each step that is left of the epoch."""
        orders = self.streams.orders(epoch, self.sizes, self.steps_per_epoch * self.batch_size).to(self.device)
        self.step_count.fill_(self.steps_done)
        self.epoch.fill_(epoch)
        self.progress.fill_(epoch / self.total_epochs)
        return orders.split(self.batch_size, -1)[self.steps_done % self.steps_per_epoch :]

    def _step(self, phase: int, turn: int, positions: Tensor) -> None:
        lines = (positions + self.offsets).flatten()

        def gather(table: Tensor) -> Tensor:
            return table.index_select(0, lines).unflatten(0, positions.shape)

        inputs, *views = self.views.of_stack(positions, self.step_count)
        state = {name: gather(table) for name, table in self.state.items()}
        batch = Batch(
            *(inputs, gather(self.candidates), positions, state, phase, turn, self.epoch, self.progress),
            draw=self.streams.draw,
            views=tuple(views),
            noise=self.noise.at(self.step_count).contiguous() if self.method.noise else Tensor(),
            steps=self.step_count,
            logged={},
            epochs=self.total_epochs,
        )
        if not self.method.model_axis:
            batch = _without_model_axis(batch)
        with self._precision():
            loss, new_state = self.forward(self.network, batch)
        if self.method.is_user_code:
            check_loss(loss, len(self.train_sets))
        # No operation mixes models, so each gets the gradient of its own loss, and a NaN stays where it arose.
        factor = rate_factor(self.training, self.step_count, self.total_epochs * self.steps_per_epoch)
        self.optimiser.step(torch.autograd.grad(loss.sum(), self.optimiser.parameters, allow_unused=True), factor)
        with torch.no_grad():
            if self.method.fresh_pass:
                with self._precision():
                    new_state = new_state | self.method.update(self.network(batch.inputs), batch)
            if self.method.is_user_code:
                check_state(new_state, batch.state)
            for name, rows in new_state.items():
                rows = rows.flatten(0, 1) if self.method.model_axis else rows
                self.state[name].index_copy_(0, lines, rows.to(self.state[name].dtype))
            self.logged.add(batch.logged or {})
            self.loss_sums += loss.detach()
            self.step_count += 1

    def _precision(self) -> AbstractContextManager[object]:
        if "bf16" in self.hardware.accelerations:
            return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)  # A cache breaks capture.
        return nullcontext()

    def _fill_tables(self, model: int) -> None:
        own, candidates = self._lines(model), torch.tensor(self.train_sets[model].candidates, dtype=torch.float32)
        with user_randomness(self.user_seeds[model], self.device, "initial state"):
            state = self.methods[model].initial_state(candidates)
        rows = (len(candidates),)
        if not (isinstance(state, dict) and all(isinstance(t, Tensor) and t.shape[:1] == rows for t in state.values())):
            raise ContractError("initial_state() must return a dict of tensors, each with one row per example")
        self.candidates[own] = candidates
        for name, table in state.items():
            if name not in self.state:
                self.state[name] = table.new_zeros(len(self.candidates), *table.shape[1:], device=self.device)
            self.state[name][own] = table

    def _lines(self, model: int) -> slice:
        return slice(start := model * max(self.sizes), start + self.sizes[model])

    def _model(self, index: int, epoch: int) -> Model:
        def on_own_rows(part: Callable[[Tensor], Tensor]) -> Tensor:
            return evaluate(network, self.user_seeds[index], self.chunks(index, self.train_sets[index].rows), part)

        network, own = self.singles[index], self._lines(index)
        state = {name: table[own] for name, table in self.state.items()}
        random = np.random.default_rng([self.streams.draw_seeds[index], epoch])
        return Model(network, self.candidates[own], state, on_own_rows, random, self.total_epochs)


def build_network(method: DeepMethod, problem: Problem, seed: int) -> nn.Module:
    with seeded_everywhere(derive_seed(seed, "initial weights")):
        network = method.build(problem)
    if not isinstance(network, nn.Module):
        raise ContractError(f"build() must return a torch.nn.Module, and returned {type(network).__name__}")
    return network


def _acts_between_epochs(method: DeepMethod) -> bool:
    """Tell whether a user's own code runs between epochs, where it may change what the step reads."""
    hooks = method.before_epoch, method.phase
    return not all((getattr(hook, "__module__", None) or "").startswith("pllbench.") for hook in hooks)


def _without_model_axis(batch: Batch) -> Batch:
    return batch._replace(
        inputs=batch.inputs[0],
        candidates=batch.candidates[0],
        rows=batch.rows[0],
        state={name: rows[0] for name, rows in batch.state.items()},
        draw=lambda sample, argument: batch.draw(sample, argument.unsqueeze(0))[0],
        views=tuple(view[0] for view in batch.views),
        noise=batch.noise[0] if batch.noise.numel() else batch.noise,
    )

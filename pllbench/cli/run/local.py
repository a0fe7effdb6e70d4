"""`pllbench run` on this machine."""

import click

from pllbench.cli.options import notify
from pllbench.cli.run.messages import conclude, exit_if_left_out, print_estimate, print_plan
from pllbench.cli.run.progress import RunProgress
from pllbench.data.store import DataStore
from pllbench.errors import InputError
from pllbench.execution.pipeline import execute
from pllbench.execution.workload import Resources, Workload
from pllbench.planning.planner import Planned
from pllbench.planning.request import Request
from pllbench.results.store import RunStore
from pllbench.training.hardware import has_bfloat16_units

LONG_JOB_SECONDS = 2 * 3600


def run_locally(
    request: Request,
    planned: Planned,
    resources: Resources,
    data: DataStore,
    runs: RunStore,
    *,
    candidates_only: bool,
    dry_run: bool,
) -> None:
    workload = Workload(planned, resources, data, runs)
    if resources.shard and workload.plan_lacks_generators:
        raise InputError(
            "An instance-dependent candidate set is missing, and shards would each make a different one. "
            f"First run `{request.command()} --candidates-only`, and give every shard that runs folder or a copy of it."
        )
    print_plan(planned, runs)
    print_workload(workload)
    is_long = not workload.on_gpu and workload.guessed_seconds > LONG_JOB_SECONDS
    if dry_run or is_long:
        print_estimate(workload.tasks, None if workload.on_gpu else workload.guessed_seconds)
    if is_long and planned.plan.cells[0].protocol != "quick":
        notify("`--protocol quick` gives small tables much sooner.")
    if (
        not workload.on_gpu
        and "bf16" not in resources.accelerations
        and workload.is_bound_by_products
        and has_bfloat16_units()
    ):
        notify("This processor has bfloat16 units: `--accelerate bf16` can make these steps up to twice as fast.")
    if dry_run:
        exit_if_left_out(planned)
        return
    if candidates_only:
        workload.keep_generators_only()
    with RunProgress(workload) as progress:
        execute(planned, workload, progress)
    if candidates_only:
        click.echo(f"Stored      {workload.store_trials()} splits with their candidate sets")
        exit_if_left_out(planned)
    else:
        conclude(planned, runs, failed=bool(progress.statuses["failed"]))


def print_workload(workload: Workload) -> None:
    done, workers = len(workload.runs) - len(workload.pending), len(workload.contexts)
    click.echo(f"Runs        {len(workload.pending)} to do, {done} done")
    click.echo(f"Device      {', '.join(workload.devices)}, {workers} worker{'s' if workers > 1 else ''}")

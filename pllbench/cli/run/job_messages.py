"""SLURM jobs in words, for `run` and `status`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pllbench.results.slurm_jobs import Job, last_words


def count_states(live: Sequence[tuple[Job, str]]) -> str:
    return ", ".join(f"{count} {state}" for state, count in Counter(state for _, state in live).most_common())


def describe_deaths(jobs: Sequence[Job], abandoned: set[str]) -> Iterator[str]:
    """Name the last job that was given each of the runs that nothing works on any more."""
    last = {key: number for number, job in enumerate(jobs) if job.trains for key in job.runs if key in abandoned}
    for number, count in sorted(Counter(last.values()).items()):
        job = jobs[number]
        yield f"Job {job.id} ended with {count} run{'s' if count > 1 else ''} undone: {last_words(job)}"
        yield f"  Log: {job.log}"

"""Runs the binary, reads what it cost, and prints the rows of the report."""

import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

MEMORY_CAP = 1 << 30
CPU_CAP_SECONDS = 30


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    cpu: float
    megabytes: float


def once(command, environment=None, memory_cap=MEMORY_CAP):
    """Runs a command under the caps, with no variables but `environment`."""
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr, peak = (Path(folder, name) for name in ("stdout", "stderr", "peak"))
        # A child of this process would inherit its peak memory, so the small GNU time stands between.
        timed = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={peak}", *map(str, command)]
        capped = ["prlimit", f"--as={memory_cap}", f"--cpu={CPU_CAP_SECONDS}", "--core=0", *timed]
        with stdout.open("w") as out, stderr.open("w") as err:
            child = subprocess.Popen(capped, env=environment or {}, cwd=folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        return Outcome(child.returncode, stdout.read_text(), stderr.read_text(),
                       usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024 / 1e6)


def medians(attempts, repeats):
    """Repeats runs that must succeed, and gives each one's last output with its median costs.

    They take turns, so that a change in the machine's load falls on all of them.
    """
    rounds = [[_succeeded(attempt()) for attempt in attempts] for _ in range(repeats)]
    return [replace(outcomes[-1], cpu=statistics.median(each.cpu for each in outcomes),
                    megabytes=statistics.median(each.megabytes for each in outcomes))
            for outcomes in zip(*rounds)]


def median(attempt, repeats):
    return medians([attempt], repeats)[0]


def _succeeded(outcome):
    require(outcome.status == 0, f"exit status {outcome.status}: {(outcome.stderr or outcome.stdout)[-400:]}")
    return outcome


class WrongResult(Exception):
    """The binary did not do the work, so its cost means nothing."""


def require(condition, problem):
    if not condition:
        raise WrongResult(problem)


@dataclass
class Figure:
    value: float
    unit: str
    target: float | None = None

    @property
    def missed(self):
        return self.target is not None and self.value > self.target

    def __str__(self):
        shown = f"{self.value:.0f}" if self.value >= 100 else f"{self.value:.3g}"
        goal = "" if self.target is None else f" ({'MISSED' if self.missed else 'target'} {self.target:g})"
        return f"{shown} {self.unit}{goal}"


def cost(outcome, cpu=None, megabytes=None):
    return [Figure(outcome.cpu, "s CPU", cpu), Figure(outcome.megabytes, "MB", megabytes)]


def growth(small, large, target=None):
    return [Figure(large.cpu / small.cpu, "times the CPU", target),
            Figure(large.megabytes / small.megabytes, "times the memory", target)]

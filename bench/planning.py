"""The cost of `plan` on large rules, long lists of files and awkward graphs."""

import json
import tempfile
from functools import partial
from pathlib import Path

import measure
import shapes
from measure import cost, growth, require


def plan_command(bench, rules, files, form="json"):
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    rules_file, list_file = folder / "rules.yml", folder / "files"
    rules_file.write_text(rules)
    list_file.write_text(files)
    return [bench.binary, "plan", "--rules", rules_file, "--files", list_file, "--format", form]


def _plans(bench, *cases):
    """Each case is rules, a list of files, and how many components they must select."""
    attempts = [partial(measure.once, plan_command(bench, rules, files)) for rules, files, _ in cases]
    outcomes = measure.medians(attempts, bench.repeats)
    for outcome, (_, _, selected) in zip(outcomes, cases):
        found = len(json.loads(outcome.stdout)["components"])
        require(found == selected, f"{found} components were selected, not {selected}")
    return outcomes


def _plan(bench, *case):
    return _plans(bench, case)[0]


def _at_two_sizes(bench, shape):
    return _plans(bench, *((shape(count), shapes.changed_files(count, 100 * count), count) for count in (1000, 10_000)))


def files(bench):
    small, large = _at_two_sizes(bench, shapes.monorepo)
    yield "1,000 components of 3 patterns, 100,000 files", cost(small, cpu=0.14, megabytes=50)
    yield "ten times both", cost(large) + growth(small, large, target=13)


def unanchored(bench):
    small, large = _at_two_sizes(bench, shapes.unanchored)
    yield "1,000 components whose patterns all begin with **/, 100,000 files", cost(small)
    yield "ten times both", cost(large) + growth(small, large)


def one_prefix(bench):
    small, large = _at_two_sizes(bench, shapes.one_prefix)
    yield "1,000 components whose patterns share one folder, 100,000 files", cost(small)
    yield "ten times both", cost(large) + growth(small, large)


def shared(bench):
    outcome = _plan(bench, shapes.shared(1000), shapes.changed_files(1000, 100_000), 1000)
    yield "1,000 components that each own all of 100,000 files", cost(outcome)


def textless(bench):
    outcome = _plan(bench, shapes.textless(1000), shapes.changed_files(1000, 100_000), 1000)
    yield "1,000 different wildcards without plain text, 100,000 files", cost(outcome)


def graph(bench):
    yield "a graph of 1,000 components, all selected", cost(_plan(bench, shapes.sparse_graph(1000), "c0/x", 1000), cpu=0.04)


def chains(bench):
    for name, shape in (("needs", shapes.chain), ("builds", shapes.built_chain)):
        small, large = _plans(bench, *((shape(count), "c0/x", count) for count in (1000, 10_000)))
        yield f"a chain of 10,000 by {name}, against one of 1,000", cost(large) + growth(small, large)


def formats(bench):
    for form in ("text", "markdown", "mermaid"):
        command = plan_command(bench, shapes.chain(10_000), "c0/x", form)
        yield f"a chain of 10,000 as {form}", cost(measure.median(lambda: measure.once(command), bench.repeats))


def layers(bench):
    small, large = _plans(bench, *((shapes.layers(depth), "c0/x", depth * 100 + 1) for depth in (5, 41)))
    yield "dense layers with 400,000 edges, against 40,000", cost(large) + growth(small, large)
    hollow = shapes.layers(41, has_pipeline=lambda layer: layer % 2 == 0)
    yield "the same, every other layer without pipelines", cost(_plan(bench, hollow, "c0/x", 4101))


CASES = [files, unanchored, one_prefix, shared, textless, graph, chains, formats, layers]

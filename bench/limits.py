"""Each stated limit, from just inside and from beyond, under the caps on memory and time."""

import re

import measure
import shapes
from measure import cost, require
from planning import plan_command

ONE = "components:\n  a: {paths: c0, pipeline: 1}\n"
ACCEPTED = None


def _try(command, refusal, **caps):
    outcome = measure.once(command, **caps)
    said = f"exit status {outcome.status}: {outcome.stderr[:400]}"
    if refusal is ACCEPTED:
        require(outcome.status == 0, f"expected a plan, got {said}")
    else:
        require(outcome.status == 2 and re.search(refusal, outcome.stderr), f"expected a refusal naming {refusal!r}, got {said}")
    return cost(outcome)


def _rules(bench, text, refusal):
    return _try(plan_command(bench, text, "c0/x"), refusal)


def _matrix(*axes):
    listed = ", ".join(f"k{n}: {list(range(size))}" for n, size in enumerate(axes))
    return f"matrix: {{{listed}}}"


def rules_size(bench):
    def padded(size):
        return ONE + "#" * (size - len(ONE))

    yield "a rules file of 4 MiB", _rules(bench, padded(4 << 20), ACCEPTED)
    yield "one byte more, refused", _rules(bench, padded((4 << 20) + 1), "4 MiB")
    yield "an endless rules file, refused", _try([bench.binary, "plan", "--rules", "/dev/zero", "x"], "4 MiB")


def component_count(bench):
    yield "10,001 components, refused", _rules(bench, shapes.chain(10_001), "10,000")


def matrix_rows(bench):
    def rules(count, *axes):
        return f"defaults: {{{_matrix(*axes)}}}\n" + shapes.rules(["paths: c0, pipeline: 1"] * count)

    yield "a matrix of 256 rows", _rules(bench, rules(1, 16, 16), ACCEPTED)
    yield "257 rows, refused", _rules(bench, rules(1, 257), "256")
    yield "axes that multiply to 10^30 rows, refused", _rules(bench, rules(1, *[10] * 30), "256")
    yield "100,000 runs", _rules(bench, rules(400, 10, 25), ACCEPTED)
    yield "10,000 components of 256 rows, refused", _rules(bench, rules(10_000, 16, 16), "100,000")
    chained = f"defaults: {{{_matrix(10, 25)}}}\n" + shapes.chain(400)
    yield "100,000 runs, each waiting for 250", _rules(bench, chained, ACCEPTED)


def pattern_expansion(bench):
    def rules(count, groups):
        return shapes.rules(f"paths: 'c{n}/{'{a,b}/' * groups}x', pipeline: 1" for n in range(count))

    yield "a pattern of 2^100 alternatives, refused", _rules(bench, rules(1, 100), "256")
    yield "400 patterns of 256 alternatives", _rules(bench, rules(400, 8), ACCEPTED)
    yield "10,000 patterns of 256 alternatives, refused", _rules(bench, rules(10_000, 8), "expand")


def yaml_bounds(bench):
    def parameters(text):
        return f"components:\n  a:\n    paths: c0\n    pipeline: 1\n    parameters:\n{text}"

    yield "lists nested a million deep, refused", _rules(bench, parameters("      p: " + "[" * 10**6 + "]" * 10**6), "nested|recursion")
    doubling = "      p0: &p0 [x, x]\n" + "".join(f"      p{n + 1}: &p{n + 1} [*p{n}, *p{n}]\n" for n in range(60))
    yield "aliases that double 60 times, refused", _rules(bench, parameters(doubling), "alias")
    repeated = f"      long: &long {'x' * 10**6}\n      p: [{'*long,' * 10**5}]\n"
    yield "100,000 aliases of a megabyte, refused", _rules(bench, parameters(repeated), "alias")


def file_count(bench):
    rules, files = shapes.monorepo(1000), shapes.changed_files(1000, 2_000_000)
    yield "2,000,000 changed files", _try(plan_command(bench, rules, files), ACCEPTED)
    command = plan_command(bench, rules, files + "one/more\n")
    yield "one more, refused", _try(command, "2,000,000")
    command[command.index("--files") + 1] = "/dev/zero"
    yield "an endless list of files, refused", _try(command, "1 GiB", memory_cap=3 << 30)


def pattern_length(bench):
    def rules(size):
        return shapes.rules([f"paths: '{('**/a/' * size)[:size - 1]}b', pipeline: 1"])

    yield "a pattern of 4,096 bytes", _rules(bench, rules(4096), ACCEPTED)
    yield "one byte more, refused", _rules(bench, rules(4097), "4096")


CASES = [rules_size, component_count, matrix_rows, pattern_expansion, yaml_bounds, file_count, pattern_length]

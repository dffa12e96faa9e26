"""Generated rules files and lists of changed files."""

import random


def rules(components):
    return "components:\n" + "".join(f"  c{n}: {{{keys}}}\n" for n, keys in enumerate(components))


def needs(upstream):
    return f"needs: [{','.join(f'c{n}' for n in upstream)}]"


def _with_patterns(count, *patterns):
    listed = ", ".join(f'"{pattern}"' for pattern in patterns)
    return rules(f"pipeline: {n + 1}, paths: [{listed.replace('#', str(n))}]" for n in range(count))


def monorepo(count):
    return _with_patterns(count, "projects/c#/src/**", "projects/c#/**/*.{h,cmake}", "!projects/c#/**/*.md")


def unanchored(count):
    """No pattern has a leading folder to be indexed by."""
    return _with_patterns(count, "**/c#/src/**", "**/c#_*.h", "**/*.ext#")


def one_prefix(count):
    """Every pattern has the same leading folder and a tail of its own."""
    return _with_patterns(count, "projects/*/src/**/c#_*.cpp", "projects/**/*_c#.h", "projects/*/*c#x*/**")


def shared(count):
    """Every component owns every file."""
    return _with_patterns(count, "projects")


def textless(count):
    """Nothing in the wildcard can be indexed: c12 owns `**/[c][1][2]/**`."""
    classes = ("".join(f"[{letter}]" for letter in f"c{n}") for n in range(count))
    return rules(f"pipeline: {n + 1}, paths: '**/{folder}/**'" for n, folder in enumerate(classes))


def changed_files(components, count):
    """Spread evenly over the components, in no order, as the same list every time."""
    kinds = ("src/m{m}/c{c}_f{n}.cpp", "src/m{m}/detail/f{n}.cpp", "include/m{m}/c{c}_f{n}.h",
             "src/m{m}/notes{n}.md", "test/m{m}/f{n}.py")
    files = []
    for n in range(count):
        turn, component = divmod(n, components)
        files.append(f"projects/c{component}/" + kinds[turn % len(kinds)].format(c=component, m=turn % 7, n=n))
    random.Random(1).shuffle(files)
    return "\n".join(files) + "\n"


def _graph(count, edges, has_pipeline=lambda n: True):
    return rules(", ".join(filter(None, (f"paths: c{n}", has_pipeline(n) and f"pipeline: {n + 1}", edges(n))))
                 for n in range(count))


def sparse_graph(count):
    """Each component needs up to three earlier ones, so all are downstream of c0."""
    dice = random.Random(1)
    return _graph(count, lambda n: n and needs(dice.sample(range(n), min(n, 3))))


def chain(count):
    return _graph(count, lambda n: n and needs([n - 1]))


def built_chain(count):
    """One run builds the whole chain."""
    return _graph(count, lambda n: n + 1 < count and f"builds: c{n + 1}")


def layers(depth, width=100, has_pipeline=lambda layer: True):
    """Each component needs the whole layer above it, and the first layer needs c0."""
    def above(n):
        layer = (n - 1) // width
        return range((layer - 1) * width + 1, layer * width + 1) if layer else [0]

    return _graph(depth * width + 1, lambda n: n and needs(above(n)), lambda n: n == 0 or has_pipeline((n - 1) // width))

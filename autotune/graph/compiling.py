"""From an open file to a program: reads its graph, settles its sizes, fuses, lowers and plans its memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autotune.graph import dimensions, sizes
from autotune.graph.arena import plan_arenas
from autotune.graph.dimensions import Dims, Validity
from autotune.graph.feeds import Recipes
from autotune.graph.interpreter import Dependencies, Interpreter
from autotune.graph.ir import Graph, Requirement
from autotune.graph.lowering import LIMIT_TEXT, Lowering
from autotune.graph.onnx.reading import FixedDimensionsError, OnnxModel
from autotune.graph.passes import fuse
from autotune.graph.passes.attention import attention_notes
from autotune.graph.passes.integers import float_layer_notes
from autotune.graph.program import Program, TunedSize, largest, printable
from autotune.graph.samples import Sample
from autotune.graph.sizes import Values
from autotune.graph.steps import Block, Step
from autotune.ops import Problem
from autotune.runtime._workloads import MAX_PROBLEM_BYTES
from autotune.util.errors import InputError


def compile_model(
    model: OnnxModel, source: Path, dims: Mapping[str, Sequence[int]], samples: Sequence[Sample]
) -> Program:
    wanted, guessed = (
        dimensions.wanted_sizes(model.inputs, dims, samples),
        dimensions.guesses(model.inputs, samples),
    )
    graph = _read(model, guessed | wanted[0])
    graph.prune()
    recipes = Recipes(graph, samples[0] if samples else None)
    validity = Validity(graph, recipes)
    try:
        all_dims, notes = dimensions.completed(wanted, graph, model.inputs, guessed, validity)
    except InputError:
        if not graph.refusals:  # which say more
            raise
        all_dims, notes = [guessed | wanted[0]], []
    unfused = graph.copy()
    fuse(graph)
    lowering = Lowering(graph)
    blocks, tuned = lowering.views.blocks, []
    for each in all_dims:
        numbers, sample = validity.numbers(each), next((x for x in samples if x.dims == each), None)
        tuned.append(TunedSize(each, numbers, recipes.at(Values(numbers.__getitem__)), sample))
    problems = _problems(unfused, blocks, tuned)
    _plan_memory(graph, blocks, tuned)
    return Program(
        source,
        unfused,
        tuned,
        blocks,
        lowering.views.variables,
        lowering.outputs,
        lowering.appendings,
        model.output_dims(),
        {node: f"{each.path}:{each.class_name}" for node, each in model.own_ops.items()},
        problems,
        graph.refusals,
        [
            printable(note)
            for note in (*graph.notes, *notes, *attention_notes(graph), *float_layer_notes(graph))
        ],
    )


def _read(model: OnnxModel, example: Dims) -> Graph:
    fixed, notes = set[str](), list[str]()
    while True:
        try:
            graph = model.read(example, fixed)
        except FixedDimensionsError as error:
            fixed.update(error.names)
            numbers = dimensions.spelled({name: example[name] for name in error.names})
            notes.append(f"The node {error.node!r} needs fixed sizes, so the library only takes {numbers}.")
        else:
            graph.notes += notes
            return graph


def _problems(graph: Graph, blocks: Sequence[Block], tuned: list[TunedSize]) -> dict[Step, list[Problem]]:
    """It adds to each size the late symbols that a run on its feed finds."""
    calls = [step for block in blocks for step in block.steps if step.problem]
    late = {step: [x for x in sizes.symbols_in(sizes.sizes_in(step.entry)) if x.is_late] for step in calls}
    problems: dict[Step, list[Problem]] = {step: [] for step in calls}
    for index, size in enumerate(tuned):
        if any(late.values()) and not graph.refusals:
            tuned[index] = size = replace(size, numbers=_with_late_symbols(graph, size))
        for step in calls:
            try:
                if size.numbers.keys() >= set(late[step]) and (problem := step.problem_at(size.values)):
                    problems[step].append(problem)
            except InputError as error:
                # A branch may make no sense at this size, and then is not taken.
                if any(step in block.steps for block in blocks if block.is_certain) and not late[step]:
                    graph.refusals.append((step.name, f"with {dimensions.spelled(size.dims)}: {error}"))
    return problems


def _with_late_symbols(graph: Graph, size: TunedSize) -> Mapping[sizes.Atom, int]:
    feed = size.feed(graph.inputs)
    interpreter = Interpreter(
        Dependencies(graph), dict(size.numbers), {x: feed[x.name] for x in graph.inputs}
    )

    def follow(body: Graph) -> None:
        for node in body.nodes:
            if (wanted := node.options.get("requirement")) and not interpreter.values(wanted.condition):
                raise InputError(wanted.text)
            if node.op == "if":
                follow(node.bodies[not interpreter.values(node.options["condition"])])
            interpreter.values(
                node.options.get("symbols") or [each.symbol for each in node.options.get("variables", ())]
            )

    with suppress(InputError):  # The check of the library reports it.
        follow(graph)
    return interpreter.numbers


def _plan_memory(graph: Graph, blocks: Sequence[Block], tuned: Sequence[TunedSize]) -> None:
    values = largest(tuned, graph).values
    plan_arenas(blocks, values)
    for block in blocks:
        for requirement in _memory_limits(block):
            is_known = block.is_certain and not sizes.is_late(requirement.condition)
            if (
                requirement.condition == 0 or (is_known and not values(requirement.condition))
            ) and not graph.refusals:
                graph.refusals.append((requirement.node, requirement.text))
            block.requirements += [requirement] * (requirement.condition != 1)


def _memory_limits(block: Block) -> Iterator[Requirement]:
    for size in (block.arena_bytes, *(size for _, size in block.reservations)) if block.steps else ():
        text = f"the tensors that are alive together need {LIMIT_TEXT}"
        yield Requirement(block.steps[-1].name, sizes.at_most(size, MAX_PROBLEM_BYTES), text)

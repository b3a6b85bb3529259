"""The kernels of replays. A round of known.cu replays an old executable, a new executable of an
old graph, and a new graph."""

from harness import Program, Record, cuda, python, same, step, stop_in_round, traced

OLD = ["old_first(float*)", "old_second(float*)"]


def names(replay: Record) -> list[str]:
    return [each["kernel"] for each in replay["kernels"]]


def replays(when: str) -> list[tuple[list[str], bool]]:
    with traced(when, cuda("known.cu")) as (program, trace):
        answer = program.ask()
    launches = trace.of("launch", answer)
    captured = [each["kernel"] for each in launches if each.get("captured")]
    same(captured, ["fresh(float*)"], "captured launches")
    found = [each for each in launches if "kernels" in each]
    return [(names(each), bool(each["kernels_incomplete"])) for each in found]


@step("gpu nvcc")
def seen_being_made() -> None:
    same(
        replays("start"),
        [(OLD, False), (OLD, False), (["fresh(float*)"], False)],
        "replays",
    )


@step("gpu nvcc")
def older_in_a_trace() -> None:
    same(
        replays("late"), [([], True), ([], True), (["fresh(float*)"], False)], "replays"
    )


@step("gpu nvcc")
def older_at_a_stop() -> None:
    program = Program(cuda("known.cu"))
    choice = ["--break-on-launch", "*", "--if", "hits == 6"]
    run, _ = stop_in_round(program, choice, "info launch")
    executable = run.result("info launch")["value"]["launch"]
    print("an old executable:", names(executable), executable["kernels_incomplete"])
    choice = ["--break-on-launch", "*", "--if", "hits == 7"]
    run, _ = stop_in_round(program, choice, "info launch")
    graph = run.result("info launch")["value"]["launch"]
    program.finish()
    same(names(graph), OLD, "the kernels of an old graph")
    same(names(executable), OLD, "the kernels of an old executable")


@step("gpu torch", seconds=120)
def older_in_pytorch() -> None:
    program = Program(python("workloads.py", "graph"))
    run, _ = stop_in_round(program, ["--break-on-launch", "*"], "info launch")
    expected = program.ask("profile")["kernels"]
    program.finish()
    replay = run.result("info launch")["value"]["launch"]
    shapes = [[each["grid"], each["block"]] for each in replay["kernels"]]
    same(shapes, [each[1:] for each in expected], "the kernels' shapes")

"""Allocations, copies and waits."""

from harness import WHEN, cuda, same, step, tally, traced


@step("gpu nvcc", each=[WHEN])
def known(when: str) -> None:
    groups = ["--with", "memory,copies,syncs"]
    with traced(when, cuda("known.cu"), *groups) as (program, trace):
        answer = program.ask()

    def fields(kind: str, *names: str) -> list[tuple]:
        return [tuple(each[name] for name in names) for each in trace.of(kind, answer)]

    calls = [
        e for kind in ["alloc", "free", "copy", "sync"] for e in trace.of(kind, answer)
    ]
    print("calls:", tally(each["api"] for each in calls))
    scratch, pooled = (answer["scratch"], 12345), (answer["pooled"], 54321)
    same(fields("alloc", "address", "bytes")[:2], [scratch, pooled], "allocations")
    errors = [(None,), (None,), ("CUDA_ERROR_OUT_OF_MEMORY",)]
    same(fields("alloc", "error"), errors, "their errors")
    same(fields("free", "address", "bytes"), [pooled, scratch], "frees")
    copies = [
        ("host_to_device", 4096),
        ("device_to_device", 512),
        ("device_to_host", 4096),
    ]
    same(fields("copy", "direction", "bytes"), copies, "copies")
    same(
        fields("sync", "stream", "result"), [(answer["stream"], 0), (None, 0)], "waits"
    )
    assert all(each["duration_ns"] for each in calls), "a call has no duration"

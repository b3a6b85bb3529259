"""The debugger's side of each recording. record.py runs it in a process of its own."""

import faulthandler
import os
import signal
import sys
import time

import device
from engine import SUSPENDED, Engine
from host import Frozen, Log, Target


def run(engine, *commands):
    for command in commands:
        engine.target.tell(command)
        engine.answer(20)


def attach_at_launch(engine):
    engine.hold("launch", "cuLaunchKernel")
    engine.attach()


def enter(engine, by_name=True):
    """Lets the held launch go on, as far as its kernel's first instruction."""
    engine.log("phase", name="enter")
    engine.api.number("readValidWarps", 0, 0, size=8)
    if by_name:
        engine.break_at("blend")
    else:
        engine.break_on_next_launch = True
        engine.api("setKernelLaunchNotificationMode", 0)
    go_on(engine)


def go_on(engine):
    engine.seen.clear()
    engine.api("resumeDevice", 0)
    if engine.held:
        engine.release()
    if not engine.wait(SUSPENDED, 3):
        engine.api("suspendDevice", 0)
    engine.log("phase", name="suspended")


def tour(engine, core):
    """From the kernel's entry to the divergent call, reading everything at both."""
    api = engine.api
    device.describe(api)
    warp = device.read_all(api)
    device.step(api, warp)
    engine.unplant()
    device.step(api, warp)
    pc = device.step(api, warp, 2)
    api("resumeWarpsUntilPC", *warp[:2], 1 << warp[2], pc + 32)
    api.number("readVirtualPC", *device.first_lane(api, warp), size=8)
    engine.pump(0.05)
    engine.break_at("fetch")
    go_on(engine)
    device.write_back(api, device.read_all(api))
    api("generateCoredump", os.path.abspath(core).encode(), 0)


def start(engine):
    """The engine is there before cuInit, and stays until the program ends."""
    engine.hold("load", "cuInit")
    engine.introduce()
    engine.api.set("cudbgIpcFlag", 1)
    engine.initialize()
    engine.release()
    engine.answer(20)
    engine.break_at("blend")
    engine.target.tell("launch")
    engine.expect(SUSPENDED)
    tour(engine, "breakpoint-debug.core")
    engine.unplant()
    engine.api("resumeDevice", 0)
    engine.answer()
    run(engine, "burst")
    engine.target.tell("quit")
    engine.wait(8, 1)
    engine.api("finalize")


def held(engine):
    """Attaches while a kernel's second launch is held, enters it, and detaches there."""
    run(engine, "load", "launch", "burst")
    attach_at_launch(engine)
    enter(engine)
    tour(engine, "breakpoint-attached.core")
    engine.detach()
    engine.answer()


def first_launch(engine):
    """The held launch has yet to load its code."""
    run(engine, "load")
    attach_at_launch(engine)
    enter(engine)
    device.read_all(engine.api)
    engine.detach()
    engine.answer()


def unnamed(engine):
    """Takes the entry from the launch's own event. Then it does all that again."""
    run(engine, "load", "launch", "burst")
    for _ in range(2):
        attach_at_launch(engine)
        enter(engine, by_name=False)
        device.read_warp(engine.api, device.warps(engine.api)[0])
        engine.unplant()
        engine.api("resumeDevice", 0)
        engine.answer()
        run(engine, "burst")
        engine.detach()


def running(engine):
    """Attaches during a long kernel, then interrupts it once more."""
    run(engine, "load", "launch")
    engine.target.tell("long")
    time.sleep(0.1)
    engine.hold()
    engine.attach()
    device.warps(engine.api)
    engine.api("resumeDevice", 0)
    engine.api.number("readValidWarps", 0, 0, size=8)
    engine.api("suspendDevice", 0)
    engine.pump(0.05)
    device.read_all(engine.api)
    engine.detach()
    engine.answer()


def exception(engine):
    run(engine, "load", "launch")
    engine.hold("fault", "cuLaunchKernel")
    engine.attach()
    go_on(engine)
    device.read_all(engine.api)
    engine.detach()
    engine.answer()


def frozen(engine):
    """Which host threads must run, for which calls? `expired` means that some had to."""
    api, target = engine.api, engine.target
    run(engine, "load", "launch")
    older = target.threads()
    attach_at_launch(engine)
    enter(engine)
    warp = device.warps(api)[0]
    engine.unplant()
    work = {
        "read": lambda: device.read_spaces(api, warp, device.read_warp(api, warp)),
        "step": lambda: device.step(api, warp),
        "break": lambda: (engine.break_at("fetch"), go_on(engine), engine.unplant()),
    }
    for name, action in work.items():
        for which, tids in {"older": older, "all": target.threads()}.items():
            if (name, which) != ("break", "older"):
                with Frozen(tids, 1) as stop:
                    action()
                engine.log("frozen", threads=which, work=name, expired=stop.expired)
    engine.detach()
    engine.answer()


def frozen_attach(engine):
    """The threads that were there before the attach do not run during it."""
    run(engine, "load", "launch")
    engine.hold("launch", "cuLaunchKernel")
    with Frozen(engine.target.threads().keys() - {engine.target.pid}, 3) as stop:
        engine.attach()
    engine.log("frozen", threads="older", work="attach", expired=stop.expired)
    engine.detach()
    engine.answer()


def killed(engine):
    """The client dies at a device breakpoint."""
    run(engine, "load", "launch")
    attach_at_launch(engine)
    enter(engine)
    device.warps(engine.api)
    os.kill(os.getpid(), signal.SIGKILL)


def killed_idle(engine):
    """The client dies while the device runs, with no breakpoint."""
    run(engine, "load", "launch")
    attach_at_launch(engine)
    engine.api("resumeDevice", 0)
    engine.release()
    engine.answer()
    os.kill(os.getpid(), signal.SIGKILL)


def disown(engine):
    """After a client's death: what can be undone without the API."""
    engine.hold()
    engine.api.set("cudbgIpcFlag", 0)
    engine.call("cudbgApiDetach")
    engine.api.get("cudbgResumeForAttachDetach")
    engine.api.set("cudbgDebuggerInitialized", 0)
    engine.release()


def adopt(engine):
    """After a client's death: a new one attaches and detaches."""
    engine.hold()
    engine.attach()
    device.warps(engine.api)
    engine.detach()


if __name__ == "__main__":
    scenario, path, started, limit, pid, commands, answers, *options = sys.argv[1:]
    faulthandler.enable()
    faulthandler.dump_traceback_later(float(limit), exit=True)
    log = Log(path, float(started))
    globals()[scenario](
        Engine(Target(int(pid), int(commands), int(answers), log), options)
    )

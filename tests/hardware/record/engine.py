"""The debug engine's life in one target: attach, events, breakpoints, detach."""

import os
import struct
import time

import elf
from api import Api, Out
from host import Held

IMAGE_LOADED, KERNEL_READY, INTERNAL_ERROR = 1, 2, 4
ATTACHED, DETACHED, FUNCTIONS_LOADED, SUSPENDED = 0xA, 0xB, 0xD, 0xE
# Lazy function loading, suspend events, and no events for context pushes and pops.
CAPABILITIES = 0b1011
ATTACH_NOT_POSSIBLE = 0x28


class Engine:
    def __init__(self, target, options):
        self.target, self.log, self.api = target, target.log, Api(target)
        self.options, self.held = options, None
        self.forget()

    def forget(self):
        self.seen, self.planted, self.wanted = [], set(), set()
        self.images, self.loaded, self.symbols, self.sections = {}, {}, {}, {}
        self.module, self.break_on_next_launch = None, False

    def hold(self, command=None, function=None, meanwhile=time.sleep):
        """Stops the main thread: where `command` enters `function`, or else wherever it is."""
        self.held = Held(self.target)
        if command:
            self.target.tell(command)
            self.held.run_to(self.api.address(function), meanwhile)
        self.log("hold", at=function)

    def release(self):
        self.held.release()
        self.held = None

    def call(self, function, meanwhile=time.sleep):
        start = time.monotonic()
        self.held.call(self.api.address(function), meanwhile)
        self.log(
            "inferior_call", name=function, us=round((time.monotonic() - start) * 1e6)
        )

    def introduce(self):
        self.api.set("cudbgApiClientPid", os.getpid(), True)
        self.api.set("cudbgApiClientRevision", self.api.version[2].value, True)
        self.api.set("cudbgSessionId", int("session" in self.options), True)
        self.api.set("cudbgDebuggerCapabilities", CAPABILITIES)

    def initialize(self):
        self.api.open_table()
        for _ in range(20):
            if not self.api("initialize"):
                break
            time.sleep(0.1)
        else:
            raise TimeoutError("the API did not initialize")
        self.api("setNotifyNewEventCallback31", self.api.callback, 0)
        self.api.number("getSupportedDebuggerCapabilities")

    def attach(self):
        """The way of drivers without an attach descriptor. The main thread is held throughout."""
        api = self.api
        self.forget()
        self.log("phase", name="attach", threads=self.target.threads())
        api.get("cudbgAttachHandlerAvailable")
        api.get("cudbgDebuggerInitialized")
        self.introduce()
        if "early_ipc" in self.options:
            api.set("cudbgIpcFlag", 1)
        for _ in range(20):
            self.call("cudbgApiAttach")
            error = api.get("cudbgReportedDriverInternalErrorCode", "Q")
            if error & 0xFFFFFFFF != ATTACH_NOT_POSSIBLE:
                break
            time.sleep(0.1)
        self.initialize()
        if "no_stub" not in self.options:
            api("initializeAttachStub")
        if api.get("cudbgResumeForAttachDetach"):
            if "let_go" in self.options:
                self.release()
            self.expect(ATTACHED, 15 if "patient" in self.options else 4)
        api.set("cudbgIpcFlag", 1)
        api.get("cudbgDebuggerInitialized")
        self.log("phase", name="attached", threads=self.target.threads())

    def detach(self):
        api = self.api
        self.log("phase", name="detach")
        self.unplant()
        if not self.held:
            self.hold()
        api("clearAttachState")
        self.call("cudbgApiDetach", self.pump)
        if flags := api.get("cudbgResumeForAttachDetach"):
            api("requestCleanupOnDetach", flags)
        api.set("cudbgDebuggerInitialized", 0)
        api.set("cudbgDebuggerCapabilities", 0)
        if "hold_to_the_end" not in self.options:
            self.release()
        if flags and not self.wait(DETACHED, 2):
            api("resumeDevice", 0)
            self.wait(DETACHED, 2)
        api.set("cudbgIpcFlag", 0)
        api("finalize")
        if self.held:
            self.release()
        self.log("phase", name="detached", threads=self.target.threads())

    def pump(self, seconds):
        if not self.api.woken.wait(seconds):
            return
        self.api.woken.clear()
        for queue in (0, 1):
            count = 0
            while not self.api("getNextEvent", queue, event := Out(92)):
                self.handle(event.data)
                count += 1
            if count and queue == 0:
                self.api("acknowledgeSyncEvents")

    def wait(self, kind, seconds):
        deadline = time.monotonic() + seconds
        while kind not in self.seen:
            if time.monotonic() > deadline:
                self.log("missing", event=kind)
                return False
            self.pump(0.01)
        self.seen.remove(kind)
        return True

    def expect(self, kind, seconds=3):
        if not self.wait(kind, seconds):
            raise TimeoutError(f"no event of kind {kind:#x}")

    def answer(self, seconds=5):
        deadline = time.monotonic() + seconds
        while not (answer := self.target.answer(0)):
            if time.monotonic() > deadline:
                raise TimeoutError("the target did not answer")
            self.pump(0.002)
        if "failed" in answer:
            raise RuntimeError(f"the target failed: {answer}")
        return answer

    def handle(self, event):
        (kind,) = struct.unpack_from("I", event)
        self.log("event", kind=kind)
        self.seen.append(kind)
        if kind == IMAGE_LOADED:
            _, _, module, size, handle, system = struct.unpack_from("<IQQQQI", event, 4)
            self.images[module] = handle
            if not system and size < 1 << 18:
                self.read_symbols(module, handle, size)
        elif kind == FUNCTIONS_LOADED:
            _, count, _, module = struct.unpack_from("<IIQQ", event, 4)
            first, rows = self.loaded.get(module, 0), Out(16 * count)
            self.loaded[module] = first + count
            if self.api("getLoadedFunctionInfo", 0, module, rows, first, count):
                self.api(
                    "getLoadedFunctionInfo",
                    0,
                    self.images.get(module, 0),
                    rows,
                    first,
                    count,
                )
            if module == self.module:
                self.sections.update(struct.iter_unpack("QQ", rows.data))
        elif kind == KERNEL_READY and self.break_on_next_launch:
            self.break_on_next_launch = False
            self.plant(struct.unpack_from("Q", event, 44)[0])
            self.api("setKernelLaunchNotificationMode", 1)
        self.plant_wanted()

    def read_symbols(self, module, handle, size):
        image = Out(size, logged=False)
        if not self.api("getElfImageByHandle", 0, handle, 1, image, size):
            if "blend" in (symbols := elf.functions(image.data)):
                self.module, self.symbols, self.sections = module, symbols, {}
                self.log("symbols", module=module, functions=symbols)

    def address(self, function):
        """None until the function is on the device."""
        for name, (section, value) in self.symbols.items():
            if name.split("$")[-1] == function:
                if value >> 32:
                    return value
                if self.sections.get(section):
                    return self.sections[section] + value

    def break_at(self, function):
        self.wanted.add(function)
        self.plant_wanted()

    def plant_wanted(self):
        for function in list(self.wanted):
            if address := self.address(function):
                self.wanted.remove(function)
                self.plant(address)

    def plant(self, address):
        self.api("getAdjustedCodeAddress", 0, address, Out(8), 1)
        if self.api("setBreakpoint", 0, address):
            self.api("suspendDevice", 0)
            self.api("setBreakpoint", 0, address)
            self.api("resumeDevice", 0)
        self.planted.add(address)

    def unplant(self):
        while self.planted:
            self.api("unsetBreakpoint", 0, self.planted.pop())

"""Reads all that a debugger would, of a suspended device."""

import struct

from api import Out


def bits(mask):
    return [bit for bit in range(64) if (mask or 0) >> bit & 1]


def describe(api):
    api.number("getNumDevices")
    for name in ("getDeviceName", "getSmType"):
        api(name, 0, Out(64), 64)
    for what in ("Warps", "Lanes", "Registers", "Predicates"):
        api.number(f"getNum{what}", 0)
    for what in ("Registers", "Predicates"):
        api.number(f"getNumUniform{what}", 0)


def warps(api):
    """(device, SM, warp) of each valid warp, those at a breakpoint first."""
    found = []
    for sm in range(api.number("getNumSMs", 0)):
        if valid := api.number("readValidWarps", 0, sm, size=8):
            broken = bits(api.number("readBrokenWarps", 0, sm, size=8))
            found += [(warp not in broken, sm, warp) for warp in bits(valid)]
    api.log("warps", valid=len(found), broken=sum(not plain for plain, *_ in found))
    return [(0, sm, warp) for _, sm, warp in sorted(found)]


def first_lane(api, warp):
    return (*warp, bits(api.number("readActiveLanes", *warp))[0])


def step(api, warp, count=1):
    lane = first_lane(api, warp)
    api.number("singleStepWarp", *lane, count, 0, size=8)
    return api.number("readVirtualPC", *lane, size=8)


def read_in_bulk(api):
    sizes = Out(4 + 4 * 33 * 4)
    if not api("getDeviceInfoSizes", 0, sizes):
        (size,) = struct.unpack_from("I", sizes.data)
        api("getDeviceInfo", 0, 0, Out(size), size, Out(4))
    api("readDeviceExceptionState", 0, Out(32), 4)


def read_warp(api, warp):
    """Returns the grid's id."""
    api("readWarpState", *warp, state := Out(852))
    api("readWarpResources", *warp, Out(8))
    api("getCbuWarpState", *warp[:2], 1 << warp[2], Out(204), 1)
    api("readSmException", *warp[:2], Out(4), Out(8), Out(1))
    api("readErrorPC", *warp, Out(8), Out(1))
    api.number("readValidLanes", *warp)
    api("readUniformRegisterRange", *warp, 0, 63, Out(4 * 63))
    api("readUniformPredicates", *warp, 7, Out(4 * 7))
    lane = first_lane(api, warp)
    api("readThreadIdx", *lane, Out(12))
    api.number("readPC", *lane, size=8)
    api.number("readLaneException", *lane)
    api("getCudaExceptionString", *lane, Out(256), 256, Out(4))
    api("readRegisterRange", *lane, 0, 24, Out(4 * 24))
    api("readPredicates", *lane, 7, Out(4 * 7))
    api("readAllVirtualReturnAddresses", *lane, Out(64), 8, Out(4), Out(4))
    (grid,) = struct.unpack_from("Q", state.data)
    api("getGridInfo", 0, grid, Out(112))
    api.number("getGridStatus", 0, grid)
    return grid


def read_spaces(api, warp, grid):
    """The address spaces of `blend` on sm_90."""
    lane = first_lane(api, warp)
    api("readCodeMemory", 0, api.number("readVirtualPC", *lane, size=8), Out(32), 32)
    api("readParamMemory", *warp, 0, Out(32), 32)
    api("readParamMemory", *warp, 0x210, parameters := Out(32), 32)
    for pointer in struct.unpack_from("QQ", parameters.data):
        api("readGlobalMemory", pointer, Out(384), 384)
        api("readGenericMemory", *lane, pointer, Out(16), 16)
    for offset in (0, 0x400):
        api("readSharedMemory", *warp, offset, Out(192), 192)
    stack = api.number("readRegister", *lane, 1)
    api("readLocalMemory", *lane, stack, Out(32), 32)
    for bank, offset in ((0, 0x210), (3, 0), (4, 0)):
        if not api("getConstBankAddress", 0, grid, bank, base := Out(8), Out(4)):
            api(
                "readGlobalMemory",
                struct.unpack("Q", base.data)[0] + offset,
                Out(16),
                16,
            )


def read_all(api):
    found = warps(api)
    grids = [read_warp(api, warp) for warp in found[:4]]
    read_spaces(api, found[0], grids[0])
    read_in_bulk(api)
    return found[0]


def write_back(api, warp):
    """Writes what is there already."""
    lane = first_lane(api, warp)
    api("writeRegister", *lane, 0, api.number("readRegister", *lane, 0))
    api("readParamMemory", *warp, 0x218, parameter := Out(8), 8)
    (pointer,) = struct.unpack("Q", parameter.data)
    if not api("readGlobalMemory", pointer, value := Out(4), 4):
        api("writeGlobalMemory", pointer, value.data, 4)

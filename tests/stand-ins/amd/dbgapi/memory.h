/* Memory by address space, wave and lane. */
#pragma once
#include "queue.h"

/* By DWARF number. */
enum Space : uint64_t { GLOBAL = 0, GENERIC = 1, LOCAL = 3, PRIVATE_LANE = 5, PRIVATE_WAVE = 6 };

static Space space_of(ID(address_space) id)
{
    Space space;
    check_real(REAL(address_space_get_info)(id, AMD_DBGAPI_ADDRESS_SPACE_INFO_DWARF, sizeof space, &space));
    return space;
}

struct Place {
    Space space;
    uint64_t address;

    /* It is never generic. */
    Place(ID(address_space) id, uint64_t given) : space(space_of(id))
    {
        if (space == GENERIC)
            space = given >> APERTURE_SHIFT == LOCAL_APERTURE ? LOCAL : given >> APERTURE_SHIFT == PRIVATE_APERTURE ? PRIVATE_LANE : GLOBAL;
        address = space == GLOBAL ? given : (uint32_t)given;
    }
};

struct Run { uint64_t address, bytes; };

static void check_lane(ID(wave) wave, ID(lane) lane)
{
    REQUIRE(lane == AMD_DBGAPI_LANE_NONE || (wave.handle && lane < lane_count()), INVALID_LANE_ID);
}

/* Where the bytes are in global memory. There are none if it is out of bounds. */
static Run locate(Place place, ID(wave) id, ID(lane) lane)
{
    if (place.space == GLOBAL)
        return {place.address, -place.address ?: ~0ul};
    const Wave &wave = find(id);
    packet packet = packet_at(context_of(wave).packet);
    Run all = {(uint64_t)GPU->memory.scratch[wave.slot], (uint64_t)packet.private_bytes * lane_count()};
    if (place.space == LOCAL)
        all = {(uint64_t)GPU->local[context_of(wave).group_slot], (packet.local_bytes + 511) & -512u};
    REQUIRE(place.space != PRIVATE_LANE || lane != AMD_DBGAPI_LANE_NONE, INVALID_LANE_ID);
    uint64_t offset = place.space == PRIVATE_LANE ? swizzled(place.address, lane, lane_count()) : place.address;
    return {all.address + offset, offset >= all.bytes ? 0 : place.space == PRIVATE_LANE ? 4 - offset % 4 : all.bytes - offset};
}

static void transfer_memory(ID(process) id, ID(wave) wave, ID(lane) lane, Place place, size_t *size, char *to_read, const char *to_write)
{
    check(id);
    REQUIRE(size && (to_read || to_write), INVALID_ARGUMENT);
    REQUIRE(to_read || !process->is_frozen, PROCESS_FROZEN);
    if (wave.handle)
        find_stopped(wave);
    check_lane(wave, lane);
    size_t wanted = *size;
    auto move = [&] {
        for (*size = 0; *size < wanted;) {
            Run run = locate(place, wave, lane);
            if (!run.bytes && !*size)
                FAIL(MEMORY_ACCESS);
            size_t bytes = std::min(run.bytes, wanted - *size);
            size_t done = transfer(run.address, bytes, to_read ? to_read + *size : nullptr, to_write ? to_write + *size : nullptr);
            *size += done;
            place.address += done;
            if (!done || done < bytes)
                break;
        }
    };
    /* Local memory is saved with the waves. */
    place.space == LOCAL ? with_queue_suspended(move) : move();
}

API(read_memory, (ID(process) id, ID(wave) wave, ID(lane) lane, ID(address_space) space, uint64_t address, size_t *size, void *value),
    (id, wave, lane, space, address, size, value))
{
    transfer_memory(id, wave, lane, {space, address}, size, (char *)value, nullptr);
}

API(write_memory, (ID(process) id, ID(wave) wave, ID(lane) lane, ID(address_space) space, uint64_t address, size_t *size, const void *value),
    (id, wave, lane, space, address, size, value))
{
    transfer_memory(id, wave, lane, {space, address}, size, nullptr, (const char *)value);
}

/* The forms of private memory that are not one lane's are related through global memory. */
static Run convert_through_global(Place from, Space to, ID(wave) wave, ID(lane) lane)
{
    Run global = locate(from, wave, lane);
    if (from.space == LOCAL || to == LOCAL || !global.bytes)
        FAIL(INVALID_ADDRESS_SPACE_CONVERSION);
    if (to == GLOBAL)
        return global;
    from.space = PRIVATE_WAVE, from.address = 0;
    Run scratch = locate(from, wave, lane);
    uint64_t offset = global.address - scratch.address;
    REQUIRE(to != PRIVATE_LANE || lane != AMD_DBGAPI_LANE_NONE, INVALID_LANE_ID);
    if (offset >= scratch.bytes || (to == PRIVATE_LANE && offset / 4 % lane_count() != lane))
        FAIL(INVALID_ADDRESS_SPACE_CONVERSION);
    if (to == PRIVATE_LANE)
        return {offset / 4 / lane_count() * 4 + offset % 4, 4 - offset % 4};
    return {offset, std::min(global.bytes, scratch.bytes - offset)};
}

static Run convert(Place from, Space to, ID(wave) wave, ID(lane) lane)
{
    uint64_t rest = (from.space == GLOBAL ? 0 : 1ul << 32) - from.address;
    if (from.space == to)
        return {from.address, rest};
    if (to != GENERIC)
        return convert_through_global(from, to, wave, lane);
    if (from.space == PRIVATE_WAVE)
        FAIL(INVALID_ADDRESS_SPACE_CONVERSION);
    uint64_t aperture = from.space == LOCAL ? LOCAL_APERTURE : from.space == PRIVATE_LANE ? PRIVATE_APERTURE : 0;
    return {aperture << APERTURE_SHIFT | from.address, rest};
}

API(convert_by_wave, (ID(wave) wave, ID(lane) lane, ID(address_space) from, uint64_t address, ID(address_space) to, uint64_t *out, uint64_t *bytes),
    (wave, lane, from, address, to, out, bytes))
{
    REQUIRE(out && bytes, INVALID_ARGUMENT);
    Place place(from, address);
    if (wave.handle || place.space != GLOBAL || space_of(to) != GLOBAL)
        find(wave);
    check_lane(wave, lane);
    Run run = convert(place, space_of(to), wave, lane);
    *out = run.address;
    *bytes = run.bytes;
}

/* As it is from version 0.81. */
API(convert_in_process,
    (ID(process) id, ID(wave) wave, ID(lane) lane, ID(address_space) from, uint64_t address, ID(address_space) to, uint64_t *out, uint64_t *bytes),
    (id, wave, lane, from, address, to, out, bytes))
{
    check(id);
    convert_by_wave(wave, lane, from, address, to, out, bytes);
}

/* How a call answers, fails and is found at fault. */
#pragma once
#include <dlfcn.h>

#include <string>
#include <vector>

#include "../state.h"

using Status = amd_dbgapi_status_t;
#define ERROR(name) AMD_DBGAPI_STATUS_ERROR_##name
#define ID(kind) amd_dbgapi_##kind##_id_t
#define REAL(name) ((decltype(&amd_dbgapi_##name))dlsym(RTLD_NEXT, "amd_dbgapi_" #name))

static amd_dbgapi_callbacks_t client;

/* Without a `broken_rule`, a correct client may meet it. */
struct Failure {
    Status status;
    const char *broken_rule;
};

#define REQUIRE(condition, error) ((condition) ? void() : throw Failure{ERROR(error), #error ", since this is false: " #condition})
#define FAIL(error) throw Failure{ERROR(error)}

static void check_real(Status status)
{
    if (status)
        throw Failure{status, "AMD's library refused an argument"};
}

#define API(name, parameters, arguments) \
    static void name parameters; \
    extern "C" Status amd_dbgapi_##name parameters \
    try { \
        REQUIRE(client.allocate_memory, NOT_INITIALIZED); \
        name arguments; \
        return AMD_DBGAPI_STATUS_SUCCESS; \
    } catch (Failure failure) { \
        if (failure.broken_rule) \
            gpu_note("violation", #name ": %s", failure.broken_rule); \
        return failure.status; \
    } \
    static void name parameters

/* The client owns the copy. */
static void *give(const void *data, size_t bytes)
{
    void *copy = client.allocate_memory(bytes);
    REQUIRE(copy || !bytes, CLIENT_CALLBACK);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

struct Reply {
    size_t size;
    void *place;

    template <class Value> void operator()(const Value &value)
    {
        REQUIRE(place, INVALID_ARGUMENT);
        REQUIRE(size == sizeof value, INVALID_ARGUMENT_COMPATIBILITY);
        memcpy(place, &value, size);
    }

    void text(const std::string &text) { (*this)(give(text.c_str(), text.size() + 1)); }
};

/* Defines KIND_get_info, whose body returns for each `query` that it knows. */
#define INFO(kind) \
    static void kind##_info(ID(kind) id, int query, Reply reply); \
    API(kind##_get_info, (ID(kind) id, amd_dbgapi_##kind##_info_t query, size_t size, void *value), (id, query, size, value)) \
    { \
        kind##_info(id, query, {size, value}); \
    } \
    static void kind##_info(ID(kind) id, int query, Reply reply)
#define NO_SUCH_QUERY throw Failure{ERROR(INVALID_ARGUMENT), "there is no such query"}

using Handles = std::vector<uint64_t>;

/* No two things have the same handle, so one of the wrong kind is found out. */
static uint64_t new_handle()
{
    static uint64_t last = 1000;
    return ++last;
}

template <class Id> static void give_list(const Handles &handles, size_t *count, Id **list)
{
    REQUIRE(count && list, INVALID_ARGUMENT);
    *list = (Id *)give(handles.data(), handles.size() * sizeof **list);
    *count = handles.size();
}

/* Defines process_KIND_list, whose body returns the handles. An unchanged list is not given again. */
#define LIST(kind) \
    static Handles kind##_handles(); \
    API(process_##kind##_list, (ID(process) id, size_t *count, ID(kind) **list, amd_dbgapi_changed_t *changed), (id, count, list, changed)) \
    { \
        static Handles last; \
        if (id.handle) \
            check(id); \
        Handles handles = process ? kind##_handles() : Handles(); \
        give_list(changed && handles == last ? Handles() : handles, count, list); \
        if (changed && handles == last) \
            client.deallocate_memory(*list), *list = nullptr; \
        if (changed) \
            *changed = handles == last ? AMD_DBGAPI_CHANGED_NO : AMD_DBGAPI_CHANGED_YES, last = handles; \
    } \
    static Handles kind##_handles()

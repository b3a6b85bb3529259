/* dbgapi_client PROGRAM KERNELS MODE: debugs the conformance program through the amd-dbgapi stand-in,
 * and checks its answers. In the mode `reduce` it also breaks one rule after another.
 */
#include <amd-dbgapi/amd-dbgapi.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? 0 : (fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), kill(pid, SIGKILL), exit(1), 0))
#define GIVES(status, call) CHECK(amd_dbgapi_##call == AMD_DBGAPI_STATUS_##status)
#define OK(call) GIVES(SUCCESS, call)
#define ASK(type, kind, id, query) ({ type value; OK(kind##_get_info(id, AMD_DBGAPI_##query, sizeof value, &value)); value; })
#define ID(kind) amd_dbgapi_##kind##_id_t
#define RUN AMD_DBGAPI_RESUME_MODE_NORMAL
#define STEP AMD_DBGAPI_RESUME_MODE_SINGLE_STEP

struct coordinates { uint32_t x, y, z; };

static pid_t pid;
static ID(process) process;
static ID(breakpoint) hook;
static long hook_address;

static amd_dbgapi_status_t tell_pid(ID(client_process) client, amd_dbgapi_client_process_info_t query, size_t size, void *value)
{
    *(pid_t *)value = pid;
    return 0;
}

static amd_dbgapi_status_t note_hook(ID(client_process) client, uint64_t address, ID(breakpoint) id)
{
    hook_address = address, hook = id;
    return 0;
}

static int do_nothing(void)
{
    return 0;
}

static ID(event) take(amd_dbgapi_event_kind_t wanted)
{
    struct pollfd notifier = {ASK(int, process, process, PROCESS_INFO_NOTIFIER), POLLIN};
    for (char flushed[64];; CHECK(poll(&notifier, 1, -1) && read(notifier.fd, flushed, sizeof flushed))) {
        ID(event) event;
        amd_dbgapi_event_kind_t kind;
        OK(process_next_pending_event(process, &event, &kind));
        if (kind)
            return CHECK(kind == wanted), event;
    }
}

static ID(wave) next_stop(unsigned reasons)
{
    ID(event) event = take(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
    ID(wave) wave = ASK(ID(wave), event, event, EVENT_INFO_WAVE);
    CHECK(ASK(unsigned, wave, wave, WAVE_INFO_STOP_REASON) == reasons);
    OK(event_processed(event));
    return wave;
}

/* Follows the loader's two calls of its hook, and leaves no breakpoint there. */
static void meet_code_object(void)
{
    struct user_regs_struct registers;
    amd_dbgapi_breakpoint_action_t action;
    for (int call = 0; call < 2; call++) {
        CHECK(waitpid(pid, NULL, 0) == pid && !ptrace(PTRACE_GETREGS, pid, 0, &registers) && registers.rip == hook_address + 1);
        OK(report_breakpoint_hit(hook, (void *)1, &action));
        CHECK(action == (call ? AMD_DBGAPI_BREAKPOINT_ACTION_HALT : AMD_DBGAPI_BREAKPOINT_ACTION_RESUME));
        if (call) {
            OK(event_processed(take(AMD_DBGAPI_EVENT_KIND_CODE_OBJECT_LIST_UPDATED)));
            OK(event_processed(take(AMD_DBGAPI_EVENT_KIND_BREAKPOINT_RESUME)));
        }
        /* The hook does nothing, so it is left as by its return. */
        registers.rip = ptrace(PTRACE_PEEKDATA, pid, registers.rsp, 0), registers.rsp += 8;
        CHECK(!ptrace(PTRACE_SETREGS, pid, 0, &registers) && !ptrace(PTRACE_CONT, pid, 0, 0));
    }
    size_t count;
    ID(code_object) *objects;
    OK(process_code_object_list(process, &count, &objects, NULL));
    CHECK(count == 1 && puts(ASK(char *, code_object, objects[0], CODE_OBJECT_INFO_URI_NAME)) && !fflush(stdout));
}

static void move(int is_write, uint64_t address, void *value, size_t size)
{
    CHECK(is_write ? !amd_dbgapi_write_memory(process, AMD_DBGAPI_WAVE_NONE, AMD_DBGAPI_LANE_NONE, AMD_DBGAPI_ADDRESS_SPACE_GLOBAL, address, &size, value)
                   : !amd_dbgapi_read_memory(process, AMD_DBGAPI_WAVE_NONE, AMD_DBGAPI_LANE_NONE, AMD_DBGAPI_ADDRESS_SPACE_GLOBAL, address, &size, value));
}

/* The first packet's words. Its waves are halted, and hidden. */
static uint64_t *wait_for_launch(void)
{
    size_t count, bytes = 0;
    uint64_t read, written, *packet;
    ID(queue) *queues;
    ID(wave) *waves;
    OK(process_queue_list(process, &count, &queues, NULL));
    for (; !bytes; usleep(1000))
        OK(queue_packet_list(queues[0], &read, &written, &bytes, (void **)&packet));
    OK(process_wave_list(process, &count, &waves, NULL));
    CHECK(!count);
    return packet;
}

static void break_rules_at_entry(uint64_t descriptor)
{
    uint32_t trap = 0xbf920001, original;
    uint64_t entry;
    ID(register) pc;
    ID(displaced_stepping) step;
    move(0, descriptor + 16, &entry, sizeof entry);
    move(0, entry += descriptor, &original, sizeof original);
    move(1, entry, &trap, sizeof trap);
    OK(process_set_wave_creation(process, AMD_DBGAPI_WAVE_CREATION_NORMAL));
    ID(event) event = take(AMD_DBGAPI_EVENT_KIND_WAVE_STOP);
    ID(wave) wave = ASK(ID(wave), event, event, EVENT_INFO_WAVE);
    GIVES(ERROR_WAVE_NOT_RESUMABLE, wave_resume(wave, RUN, 0));
    GIVES(ERROR_WAVE_STOPPED, wave_stop(wave));
    OK(event_processed(event));
    GIVES(ERROR_INVALID_EVENT_ID, event_processed(event));
    OK(dwarf_register_to_register(ASK(ID(architecture), wave, wave, WAVE_INFO_ARCHITECTURE), 16, &pc));
    ID(wave) all[8] = {wave};
    size_t count = 4 * 64 / ASK(size_t, wave, wave, WAVE_INFO_LANE_COUNT);
    for (size_t index = 0; index < count; index++) {
        all[index] = index ? next_stop(AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT) : wave;
        CHECK(ASK(uint64_t, wave, all[index], WAVE_INFO_PC) == entry + sizeof trap);
        OK(write_register(all[index], pc, 0, sizeof entry, &entry));
    }
    OK(displaced_stepping_start(wave, &original, &step));
    GIVES(ERROR_RESUME_DISPLACED_STEPPING, wave_resume(wave, RUN, 0));
    OK(wave_resume(wave, STEP, 0));
    GIVES(ERROR_WAVE_NOT_STOPPED, displaced_stepping_complete(wave, step));
    next_stop(AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP);
    OK(displaced_stepping_complete(wave, step));
    CHECK(ASK(uint64_t, wave, wave, WAVE_INFO_PC) == entry + 8);
    move(1, entry, &original, sizeof original);
}

static void watch_product(uint64_t arguments)
{
    uint64_t product;
    ID(watchpoint) watchpoint;
    move(0, arguments + 16, &product, sizeof product);
    OK(set_watchpoint(process, product + 4, 4, AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW, &watchpoint));
    CHECK(ASK(uint64_t, watchpoint, watchpoint, WATCHPOINT_INFO_ADDRESS) == product);
    OK(process_set_wave_creation(process, AMD_DBGAPI_WAVE_CREATION_NORMAL));
    ID(wave) wave = next_stop(AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT);
    CHECK(ASK(amd_dbgapi_watchpoint_list_t, wave, wave, WAVE_INFO_WATCHPOINTS).watchpoint_ids[0].handle == watchpoint.handle);
}

static void pass_fault_on(void)
{
    OK(process_set_wave_creation(process, AMD_DBGAPI_WAVE_CREATION_NORMAL));
    ID(wave) wave = next_stop(AMD_DBGAPI_WAVE_STOP_REASON_ADDRESS_ERROR);
    CHECK(ASK(struct coordinates, wave, wave, WAVE_INFO_WORKGROUP_COORD).x == 2);
    OK(wave_resume(wave, RUN, AMD_DBGAPI_EXCEPTION_WAVE_ADDRESS_ERROR));
}

int main(int argc, char **argv)
{
    amd_dbgapi_callbacks_t callbacks = {malloc, free, tell_pid, note_hook, (void *)do_nothing, (void *)abort, (void *)do_nothing};
    const char *mode = argv[3];
    char *gate;
    int status;
    /* The program waits for its kernels here, before its runtime starts. */
    CHECK(asprintf(&gate, "%s.%s", argv[2], mode) && !mkfifo(gate, 0600));
    if (!(pid = fork()))
        _exit(execl(argv[1], argv[1], gate, mode, NULL));
    int kernels = open(gate, O_WRONLY), file = open(argv[2], O_RDONLY);
    OK(initialize(&callbacks));
    if (!strcmp(mode, "reduce"))
        GIVES(FATAL, process_attach((void *)1, &process));
    CHECK(!ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_EXITKILL));
    OK(process_attach((void *)1, &process));
    OK(process_set_wave_creation(process, AMD_DBGAPI_WAVE_CREATION_STOP));
    while (sendfile(kernels, file, NULL, 1 << 20) > 0) {}
    close(kernels);

    ID(event) start = take(AMD_DBGAPI_EVENT_KIND_RUNTIME);
    move(1, hook_address, "\xcc", 1);
    OK(event_processed(start));
    meet_code_object();
    uint64_t *packet = wait_for_launch();
    if (!strcmp(mode, "reduce"))
        break_rules_at_entry(packet[4]);
    else if (!strcmp(mode, "matmul"))
        watch_product(packet[5]);
    else
        pass_fault_on();
    OK(process_detach(process));
    CHECK(waitpid(pid, &status, 0) == pid && (strcmp(mode, "fault") ? !status : WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
}

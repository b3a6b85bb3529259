/* The program's side of a start under a debugger, of both ways to attach, and of a detach.
 * A thread of the driver does the work, so none of it gets on while the program is stopped.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

/* The flag is a word that the client must hand back as it is. The error has its place above its code. */
enum { CLEANUP_FLAG = 5 };
#define ATTACH_REFUSED (0x2a00000000ull | CUDBG_ERROR_ATTACH_NOT_POSSIBLE)

struct task { void (*run)(unsigned session); unsigned session; };
static int tasks[2], attach_requests[2] = {-1, -1};

bool loads_lazily(void)
{
    return !settings()->is_eager && (!is_debugged() || has_capability(CUDBG_DEBUGGER_CAPABILITY_LAZY_FUNCTION_LOADING));
}

static void assign(void (*run)(unsigned session))
{
    if (write(tasks[1], &(struct task){run, gpu->session_count}, sizeof(struct task)) < 0)
        gpu_note("failure", "the driver's thread cannot be reached");
}

static bool refuse(const char *why)
{
    gpu_note("violation", "%s", why);
    cudbgReportedDriverInternalErrorCode = ATTACH_REFUSED;
    cudbgReportDriverInternalError();
    return false;
}

static bool begin_session(const char *how, bool needs_stub)
{
    char path[4096], program[16];
    pid_t client = cudbgApiClientPid, earlier = LOAD(gpu->client);
    if (!client || !cudbgApiClientRevision)
        return refuse("the client's pid and revision were not written first");
    if (cudbgRpcEnabled)
        return refuse("cudbgRpcEnabled is for cuda-gdb alone");
    if (earlier && gpu_is_alive(earlier))
        return refuse("a client is attached already");
    GPU_WAIT_UNTIL(!LOAD(gpu->client));
    load_engine();
    STORE(gpu->session_count, gpu->session_count + 1);
    gpu->session = (struct session){
        cudbgSessionId, cudbgDebuggerCapabilities & settings()->capabilities, .needs_stub = needs_stub,
    };
    cudbgDebuggerInitialized = 1;
    cudbgReportedDriverInternalErrorCode = 0;
    cudbgResumeForAttachDetach = gpu->has_context;
    gpu_note("event", "%s", how);
    PUBLISH(gpu->client, client);
    meeting_path(path, client);
    snprintf(program, sizeof program, "%d", getpid());
    unlink(path);
    if (symlink(program, path))
        gpu_note("failure", "%s cannot be made", path);
    return true;
}

static void replay(unsigned number)
{
    struct session *session = &gpu->session;
    GPU_WAIT_UNTIL(is_over(number) || (LOAD(session->is_initialized) && (!session->needs_stub || LOAD(session->has_stub))));
    GPU_WAIT_UNTIL(is_over(number) || !settings()->replays_after_flag || LOAD(cudbgIpcFlag));
    if (is_over(number))
        return;
    pthread_mutex_lock(&driver_lock);
    if (settings()->is_eager || has_capability(CUDBG_DEBUGGER_CAPABILITY_LAZY_FUNCTION_LOADING)) {
        report_context(CUDBG_EVENT_CTX_CREATE);
        for (struct module *module = gpu->modules; module < gpu->modules + gpu->module_count; module++) {
            if (module->is_unloaded)
                continue;
            report_module(module);
            if (!settings()->is_eager && module->loaded_count)
                report_functions(module);
        }
    }
    report((CUDBGEvent){CUDBG_EVENT_ATTACH_COMPLETE});
    pthread_mutex_unlock(&driver_lock);
}

static void clean_up(unsigned number)
{
    GPU_WAIT_UNTIL(is_over(number) || (LOAD(gpu->session.is_cleanup_requested) && is_running()));
    if (is_over(number))
        return;
    if (!LOAD(cudbgIpcFlag)) {
        gpu_note("violation", "cudbgIpcFlag is 0 before the detach is complete");
        return;
    }
    STORE(gpu->session.is_cleaned_up, true);
    report((CUDBGEvent){CUDBG_EVENT_DETACH_COMPLETE});
}

#ifdef HAS_ATTACH_FD
static void attach_by_fd(void)
{
    pthread_mutex_lock(&driver_lock);
    bool needs_replay = begin_session("attached by fd", false) && gpu->has_context;
    pthread_mutex_unlock(&driver_lock);
    cudbgReportAttachProcedureFinished();
    if (needs_replay)
        replay(gpu->session_count);
}
#endif

static void *serve(void *unused)
{
    for (struct task task;;) {
        struct pollfd sources[] = {{tasks[0], POLLIN}, {attach_requests[0], POLLIN}};
        poll(sources, COUNT(sources), -1);
        if (sources[0].revents && read(tasks[0], &task, sizeof task) > 0)
            task.run(task.session);
#ifdef HAS_ATTACH_FD
        else if (sources[1].revents && read(attach_requests[0], &task, 1) > 0)
            attach_by_fd();
#endif
    }
    return NULL;
}

void start_debugger_half(void)
{
    pthread_t thread;
    sigset_t all, usual;
    gpu->ipc_flag = &cudbgIpcFlag, gpu->initialized_flag = &cudbgDebuggerInitialized;
    if (pipe2(tasks, O_CLOEXEC) || pipe2(attach_requests, O_CLOEXEC))
        abort();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_setname_np(thread, "cuda-EvtHandlr");
    if (cudbgIpcFlag && begin_session("started under a debugger", false))
        GPU_WAIT_UNTIL(is_over(1) || LOAD(gpu->session.is_initialized));
#ifdef HAS_ATTACH_FD
    cudbgInitiateDebuggerAttachProcedureFd = attach_requests[1];
#endif
    cudbgAttachHandlerAvailable = 1;
}

/* The real one's child stays to help. This one only has to be let go by the tracer. */
static void fork_stub(void)
{
    pid_t stub = fork();
    if (!stub)
        _exit(0);
    while (waitpid(stub, NULL, 0) < 0 && errno == EINTR) {}
}

EXPORTED void cudbgApiAttach(void)
{
    static unsigned calls;
    cudbgResumeForAttachDetach = 0;
    if (!is_started)
        return;
    if (calls++ < settings()->busy || pthread_mutex_trylock(&driver_lock)) {
        gpu_note("event", "too busy to attach");
        cudbgReportedDriverInternalErrorCode = ATTACH_REFUSED;
        return;
    }
    fork_stub();
    if (begin_session("attached by a call", settings()->driver < 590) && gpu->has_context)
        assign(replay);
    pthread_mutex_unlock(&driver_lock);
}

EXPORTED void cudbgApiDetach(void)
{
    cudbgResumeForAttachDetach = 0;
    if (!is_started || !LOAD(gpu->client))
        return;
    if (!LOAD(gpu->session.is_cleared))
        gpu_note("violation", "cudbgApiDetach comes after clearAttachState");
    gpu->session.resume_flag = cudbgResumeForAttachDetach = gpu->has_context ? CLEANUP_FLAG : 0;
    STORE(gpu->session.is_detaching, true);
    if (gpu->has_context)
        assign(clean_up);
}

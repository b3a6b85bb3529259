/* The streams of both stand-ins, with the rules that a reader of device memory must keep.
 * What would hang a real runtime ends the process here.
 */
#include <stdio.h>
#include <unistd.h>

enum { NOT_READY = 600, CAPTURE_UNSUPPORTED = 900, CAPTURE_IMPLICIT = 906, NON_BLOCKING = 1, RELAXED = 2 };
#define PER_THREAD ((void *)2)

static struct { int is_live, flags; } streams[MOST];
static __thread int capture_mode;

/* One piece of earlier work, which stores `value` once its stream has been asked so often. */
static struct { void *stream; float *to, value; int queries; } unfinished;

/* Each call that needs the device fails with this. */
int stand_in_sticky_error;
/* During a capture, whatever the mode, as up to ROCm 6.0. */
int stand_in_refuses_queries;
/* A copy to the host runs this first, as a real one takes locks. */
void (*stand_in_copying)(void);

/* With `queries` below 0, only a wait for the stream ends it. */
EXPORT void stand_in_store_later(void *stream, float *to, float value, int queries)
{
    unfinished = (__typeof__(unfinished)){stream, to, value, queries};
}

static void finish_work(void)
{
    if (unfinished.to)
        *unfinished.to = unfinished.value;
    unfinished.to = NULL;
}

/* The streams that exist, unless the thread's capture mode was left changed. */
EXPORT int stand_in_streams(void)
{
    int count = 0;
    for (int index = 0; index < MOST; index++)
        count += streams[index].is_live;
    return capture_mode ? -1 : count;
}

EXPORT static int create_stream(void **out, unsigned flags)
{
    for (int index = 0; index < MOST; index++)
        if (!streams[index].is_live) {
            streams[index] = (__typeof__(*streams)){1, flags};
            *out = streams + index;
            return 0;
        }
    return OUT_OF_MEMORY;
}

EXPORT static int destroy_stream(void *stream)
{
    return ((__typeof__(*streams) *)stream)->is_live = 0;
}

static int is_non_blocking(void *stream)
{
    return (size_t)((char *)stream - (char *)streams) < sizeof streams && ((__typeof__(*streams) *)stream)->flags & NON_BLOCKING;
}

/* The default stream and the blocking ones wait for each other. A thread's own stream is taken to
 * be apart, so that a reader that mistakes one default stream for the other is found out.
 */
static int waits_for(void *stream, void *other)
{
    if (stream == PER_THREAD || other == PER_THREAD)
        return stream == other;
    return stream == other || (!stream && !is_non_blocking(other)) || (!other && !is_non_blocking(stream));
}

EXPORT static int exchange_capture_mode(int *mode)
{
    int earlier = capture_mode;
    capture_mode = *mode;
    *mode = earlier;
    return 0;
}

EXPORT static int is_capturing(void *stream, int *status)
{
    *status = capture_of(stream) != NULL;
    return !stream && capture_count && waits_for(NULL, captures[0].member) ? CAPTURE_IMPLICIT : 0;
}

/* Every capture here is global, so it forbids such calls in all threads that are not relaxed. */
static int check_use(void *stream)
{
    int status;
    if (is_capturing(stream, &status) || status || (capture_count && capture_mode != RELAXED)) {
        is_capture_spoilt = 1;
        return CAPTURE_UNSUPPORTED;
    }
    return stand_in_sticky_error;
}

EXPORT static int query_stream(void *stream)
{
    if (stand_in_refuses_queries && capture_count)
        return CAPTURE_UNSUPPORTED;
    int refusal = check_use(stream);
    if (refusal || !unfinished.to || !waits_for(stream, unfinished.stream))
        return refusal;
    if (unfinished.queries < 0 || unfinished.queries-- > 0)
        return NOT_READY;
    finish_work();
    return 0;
}

/* To pageable memory, so it returns only when it is done. */
EXPORT static int copy_to_host(void *to, char *from, size_t bytes, void *stream)
{
    void *base;
    size_t extent;
    int refusal = check_use(stream);
    if (refusal)
        return refusal;
    if (find_range(&base, &extent, from) || from + bytes > (char *)base + extent)
        return INVALID_VALUE;
    if (unfinished.to && waits_for(stream, unfinished.stream)) {
        fputs("a copy waits behind the program's work\n", stderr);
        _exit(98);
    }
    if (stand_in_copying)
        stand_in_copying();
    return copy(to, from, bytes);
}

/* A wait runs this, as a real one runs callbacks and signal handlers, and returns its result. */
int (*stand_in_wait)(void);

EXPORT static int synchronise(void *stream)
{
    finish_work();
    return stand_in_wait ? stand_in_wait() : 0;
}

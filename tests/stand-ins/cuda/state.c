#include "state.h"

#include <stdio.h>
#include <string.h>

/* Each driver's version of the debugger API, the length of its table, and its capabilities. */
static const struct settings drivers[] = {
    {570, 12, 8, 1, 143, 0x0f}, /* Only its release matters: it is too old. */
    {575, 12, 9, 156, 146, 0x0f},
    {580, 13, 0, 163, 148, 0x3f},
    {590, 13, 1, 167, 149, 0x7f},
    {595, 13, 2, 172, 159, 0xff},
};

const struct settings *settings(void)
{
    static struct settings chosen;
    if (chosen.driver)
        return &chosen;
    char path[4096], word[32];
    unsigned driver;
    gpu_path(path, "settings");
    FILE *file = fopen(path, "re");
    if (file && fscanf(file, "%u", &driver) == 1)
        for (size_t index = 0; index < COUNT(drivers); index++)
            if (drivers[index].driver == driver)
                chosen = drivers[index];
    if (!chosen.driver)
        fprintf(stderr, "%s names no driver\n", path), abort();
    chosen.replays_after_flag = driver >= 590;
    while (fscanf(file, "%31s", word) == 1)
        if (!strcmp(word, "eager"))
            chosen.is_eager = true;
        else if (!strcmp(word, "load_at_launch"))
            chosen.loads_at_launch = true;
        else if (!strcmp(word, "flag_first"))
            chosen.replays_after_flag = true;
        else if (!strcmp(word, "fault_after_exit"))
            chosen.faults_after_exit = true;
        else if (!strcmp(word, "no_device"))
            chosen.lacks_device = true;
        else if (sscanf(word, "busy=%u", &chosen.busy) != 1)
            fprintf(stderr, "%s: %s is no setting\n", path, word), abort();
    fclose(file);
    return &chosen;
}

void meeting_path(char path[4096], pid_t client)
{
    char name[32];
    snprintf(name, sizeof name, "debuggee-of-%d", client);
    gpu_path(path, name);
}

void notify(void)
{
    __atomic_add_fetch(&gpu->session.notifications, 1, __ATOMIC_SEQ_CST);
    gpu_ring();
}

unsigned post(struct queue *queue, CUDBGEvent event)
{
    unsigned count = queue->posted;
    if (count - LOAD(queue->read) == COUNT(queue->events)) {
        gpu_note("violation", "the client does not read its events");
        return count;
    }
    queue->events[count++ % COUNT(queue->events)] = event;
    STORE(queue->posted, count);
    notify();
    return count;
}

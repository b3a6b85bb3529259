/* What both stand-ins do with memory and graphs. Only one thread at a time may use these. */
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((noipa))
#define SUCCEEDS(name, ...) EXPORT int name(__VA_ARGS__) { return 0; }
/* Keeps a call from becoming a jump. */
#define RETURN(call) int result = (call); __asm__ volatile(""); return result

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_HANDLE = 400, MOST = 64 };
enum { GRAPH = 0x6ea9, NODE = 0x90de, EXECUTABLE = 0xe8ec, KERNEL_NODE = 0, CHILD_NODE = 4 };

static struct { char *base; size_t bytes; } allocations[MOST];

EXPORT static int allocate(void **out, size_t bytes)
{
    for (int index = 0; index < MOST && bytes < 1 << 30; index++)
        if (!allocations[index].base) {
            allocations[index].bytes = bytes;
            *out = allocations[index].base = calloc(1, bytes);
            return 0;
        }
    return OUT_OF_MEMORY;
}

EXPORT static int release(void *address)
{
    for (int index = 0; index < MOST; index++)
        if (allocations[index].base == address) {
            allocations[index].base = NULL;
            free(address);
            return 0;
        }
    return INVALID_VALUE;
}

/* With this, an allocation passes for a reservation that is mapped in chunks of that size. */
size_t stand_in_chunk_bytes;
/* With this, memory that is not the runtime's passes for one endless allocation, as in ROCm 6. */
int stand_in_has_arena;

EXPORT static int find_range(void **base, size_t *bytes, char *address)
{
    for (int index = 0; index < MOST; index++)
        if (allocations[index].base && (size_t)(address - allocations[index].base) < allocations[index].bytes) {
            *base = allocations[index].base;
            *bytes = allocations[index].bytes;
            return 0;
        }
    return 500;
}

EXPORT static int find_mapping(void **base, size_t *bytes, char *address)
{
    int result = find_range(base, bytes, address);
    if (result != 0 && stand_in_has_arena)
        return *base = (void *)0x100, *bytes = -1, 0;
    if (result == 0 && stand_in_chunk_bytes)
        *bytes = stand_in_chunk_bytes, *base = address - (address - (char *)*base) % stand_in_chunk_bytes;
    return result;
}

EXPORT static int copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return 0;
}

struct node { int kind, type; size_t bytes; char content[72]; };
struct graph { int kind; size_t count; struct node *nodes[MOST]; };
struct executable { int kind; long padding[4]; struct graph *graph; };

/* Streams and events that are part of a capture. */
static struct { void *member; struct graph *graph; } captures[MOST];
static int capture_count, is_capture_spoilt;

static struct graph *capture_of(void *member)
{
    for (int index = 0; index < capture_count; index++)
        if (captures[index].member == member)
            return captures[index].graph;
    return NULL;
}

static int join(void *member, struct graph *graph)
{
    if (graph) {
        captures[capture_count].member = member;
        captures[capture_count++].graph = graph;
    }
    return 0;
}

EXPORT static int create_graph(struct graph **out)
{
    *out = calloc(1, sizeof **out);
    (*out)->kind = GRAPH;
    return 0;
}

/* Without `bytes`, `content` is a child graph. */
EXPORT static int add_node(struct node **out, struct graph *graph, void *content, size_t bytes)
{
    *out = graph->nodes[graph->count++] = malloc(sizeof **out);
    **out = (struct node){NODE, bytes ? KERNEL_NODE : CHILD_NODE, bytes ?: sizeof content};
    memcpy((*out)->content, bytes ? content : &content, (*out)->bytes);
    return 0;
}

static int capture(void *stream, void *content, size_t bytes)
{
    struct node *node;
    return capture_of(stream) && add_node(&node, capture_of(stream), content, bytes) == 0;
}

EXPORT static int begin_capture(void *stream)
{
    struct graph *graph;
    if (!stream)
        return 900;
    create_graph(&graph);
    return join(stream, graph);
}

EXPORT static int end_capture(void *stream, struct graph **out)
{
    *out = capture_of(stream);
    capture_count = 0;
    return is_capture_spoilt ? 901 : *out ? 0 : 401;
}

EXPORT static int record_event(void *event, void *stream) { return join(event, capture_of(stream)); }
EXPORT static int wait_event(void *stream, void *event) { return join(stream, capture_of(event)); }

EXPORT static int instantiate(struct executable **out, struct graph *graph)
{
    *out = calloc(1, sizeof **out);
    (*out)->kind = EXECUTABLE;
    create_graph(&(*out)->graph);
    *(*out)->graph = *graph;
    return 0;
}

EXPORT static int destroy_graph(struct graph *graph)
{
    return graph->kind = 0;
}

/* The next one gets its address. */
EXPORT static int destroy_executable(struct executable *executable)
{
    free(executable);
    return 0;
}

EXPORT static int get_nodes(struct graph *graph, struct node **nodes, size_t *count)
{
    if (graph->kind != GRAPH)
        return INVALID_VALUE;
    if (nodes)
        memcpy(nodes, graph->nodes, (*count < graph->count ? *count : graph->count) * sizeof *nodes);
    *count = graph->count;
    return 0;
}

EXPORT static int get_type(struct node *node, int *type)
{
    *type = node->type;
    return 0;
}

EXPORT static int get_content(struct node *node, void *out)
{
    memcpy(out, node->content, node->bytes);
    return 0;
}

/* Does what its arguments say, in order, with one graph and one executable at a time. */
#include "vendor.h"

int main(int argc, char **argv)
{
    void *first = named_kernel("first"), *matmul = named_kernel("matmul"), *last = named_kernel("last");
    void *stream = (void *)0x100, *side = (void *)0x200, *unrelated = (void *)0x300, *event = (void *)0x400;
    void *graph = NULL, *executable = NULL, *node = NULL, *instantiated_node = NULL, *child_node = NULL, *unused;
    for (char **step = argv + 1; *step; step++) {
#define IS(name) (strcmp(*step, name) == 0)
        if (IS("wait")) {
            wait_for_line();
        } else if (IS("capture")) {
            OK(API(StreamBeginCapture)(stream, 0));
            LAUNCH_ON(stream, first);
            LAUNCH_ON(unrelated, last);
            OK(API(EventRecord)(event, stream));
            OK(API(StreamWaitEvent)(side, event, 0));
            LAUNCH_ON(side, matmul);
            LAUNCH_ON(stream, last);
            OK(API(StreamEndCapture)(stream, OUT(graph)));
        } else if (IS("refused")) {
            CHECK(API(StreamBeginCapture)(NULL, 0) != 0);
            LAUNCH_ON(NULL, first);
        } else if (IS("side")) {
            LAUNCH_ON(side, first);
        } else if (IS("build")) {
            void *child;
            OK(API(GraphCreate)(OUT(child), 0));
            OK(API(GraphAddKernelNode)(OUT(unused), child, NULL, 0, &(kernel_node)NODE(last, 23)));
            OK(API(GraphCreate)(OUT(graph), 0));
            OK(API(GraphAddKernelNode)(OUT(node), graph, NULL, 0, &(kernel_node)NODE(first, 19)));
            OK(API(GraphAddChildGraphNode)(OUT(child_node), graph, NULL, 0, child));
#ifdef CUDA
        } else if (IS("tagged")) {
            CUgraphNodeParams kernel = {CU_GRAPH_NODE_TYPE_KERNEL, .kernel = NODE(NULL, 29)};
            kernel.kernel.kern = matmul;
            OK(cuGraphAddNode(OUT(unused), graph, NULL, NULL, 0, &kernel));
            OK(cuGraphAddNode(OUT(unused), graph, NULL, NULL, 0, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_CONDITIONAL}));
        } else if (IS("external")) {
            OK(cuStreamBeginCapture(stream, 0));
            OK(cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_EXTERNAL));
            OK(cuStreamWaitEvent(side, event, 0));
            LAUNCH_ON(side, matmul);
            LAUNCH_ON(stream, last);
            OK(cuStreamEndCapture(stream, OUT(graph)));
#else
        } else if (IS("by_function")) {
            OK(hipModuleGetFunction(OUT(unused), NULL, "of_a_module"));
            LAUNCH_ON(stream, unused);
#endif
        } else if (IS("fetch_child")) {
            OK(API(GraphChildGraphNodeGetGraph)(child_node, OUT(unused)));
        } else if (IS("remove")) {
            OK(API(GraphDestroyNode)(node));
        } else if (IS("instantiate")) {
            OK(API(GraphInstantiateWithFlags)(OUT(executable), graph, 0));
            instantiated_node = node;
        } else if (IS("set")) {
            OK(API(GraphExecKernelNodeSetParams)(executable, instantiated_node, &(kernel_node)NODE(matmul, 31)));
        } else if (IS("set_captured")) {
            OK(API(GraphExecKernelNodeSetParams)(executable, &node, &(kernel_node)NODE(named_kernel("other"), 37)));
        } else if (IS("update")) {
            OK(UPDATE(executable, graph));
        } else if (IS("drop")) {
            OK(API(GraphDestroy)(graph));
        } else if (IS("destroy")) {
            OK(API(GraphExecDestroy)(executable));
        } else {
            CHECK(IS("replay"));
            OK(API(GraphLaunch)(executable, stream)); /* the replay */
        }
    }
}

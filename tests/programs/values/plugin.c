// A library that is loaded late, so that its thread-local variables are allocated on first use.

__thread int plugin_local = 30;
// So large that an address in the file could also be an offset in the block.
__thread char plugin_buffer[1 << 16];

void use_plugin(void) {
    plugin_local++;
    plugin_buffer[9] = 'p';
}

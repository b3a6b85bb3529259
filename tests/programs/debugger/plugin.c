/* A library that comes late. */
int plugin_entry(int round)
{
    return round + 100; /* in the plugin */
}

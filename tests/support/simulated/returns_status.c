/* A simulated fault, to preload: the library call FUNCTION does nothing and returns STATUS. */
int FUNCTION(void) { return STATUS; }

// Preloaded beside Caliper, which starts only when a program calls it.
void cali_init(void);

__attribute__((constructor)) static void start_caliper(void) { cali_init(); }

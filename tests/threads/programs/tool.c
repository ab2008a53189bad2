// Another tool for OpenMP's tool interface.
#include <omp-tools.h>
#include <stdio.h>

static int regions;

static void count_region(void) { ++regions; }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t* data) {
  (void)device;
  (void)data;
  ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_parallel_begin, count_region);
  return 1;
}

static void finalize(ompt_data_t* data) {
  (void)data;
  printf("the tool saw %d regions\n", regions);
}

ompt_start_tool_result_t* ompt_start_tool(unsigned version, const char* runtime) {
  (void)version;
  (void)runtime;
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}

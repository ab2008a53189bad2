// A libFuzzer target for the reader of Python's frames. An input is a process's memory.
#include "python/memory_image.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lagline::testing::read_all_threads({data, size});
  return 0;
}

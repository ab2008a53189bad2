#pragma once

#include <cstdio>
#include <cstdlib>

/// Ends the program if a CUDA, cuBLAS or NCCL call fails.
#define CHECK(call)                                                                   \
  do {                                                                                \
    if (const int status = static_cast<int>(call)) {                                  \
      std::fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status); \
      std::exit(1);                                                                   \
    }                                                                                 \
  } while (false)

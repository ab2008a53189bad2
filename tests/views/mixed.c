// Usage: mixed FILE PACKING
// Each step relaxes on two threads, packs for PACKING thousand rounds, and appends to the file.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// Long enough for several samples on the fastest CPUs.
__attribute__((noinline)) static void relax(void) {
  for (volatile long round = 0; round < 4000000; ++round) continue;
}

__attribute__((noinline)) static void pack(long rounds) {
  for (volatile long round = 0; round < rounds; round += 2) --round;
}

int main(int argc, char** argv) {
  static const char block[1000];
  const int file = argc == 3 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644) : -1;
  for (int step = 0; step < 100 && file >= 0; ++step) {
#pragma omp parallel num_threads(2)
    relax();
    pack(1000 * strtol(argv[2], NULL, 10));
    if (write(file, block, sizeof block) < 0) return 1;
  }
  return file < 0 || close(file) != 0;
}

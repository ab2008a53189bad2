// A disk whose speed does not depend on the machine: each fsync takes 10 ms, and those from number
// SLOW_FROM to before SLOW_TO take 200 ms. bench/io/slow_disk.py slows the real one.
#include <stdlib.h>
#include <unistd.h>

int fsync(int file) {
  static int calls;
  const int slow = calls >= atoi(getenv("SLOW_FROM")) && calls < atoi(getenv("SLOW_TO"));
  ++calls;
  return file < 0 ? -1 : usleep(slow ? 200000 : 10000);
}

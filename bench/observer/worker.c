// Usage: worker FILE. Says that it is ready, and then works a little 100 times a second until its
// input ends, so that hundreds fit on a few cores. Prints its count of steps at the end.
#include <fcntl.h>
#include <lagline/regions.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char** words) {
  // A process that has moved a megabyte is recorded, however little it computes.
  static char block[5 << 18];
  const int file = count > 1 ? open(words[1], O_WRONLY | O_CREAT, 0600) : -1;
  if (pwrite(file, block, sizeof block, 0) != sizeof block) return 1;
  puts("ready");
  fflush(stdout);
  long steps = 0;
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 10) == 0; ++steps) {
    lagline_region_begin("step");
    for (volatile int i = 0; i < 50000; ++i) continue;
    if (pwrite(file, block, 100, 0) != 100) return 1;
    lagline_region_end();
  }
  printf("%ld\n", steps);
  return 0;
}

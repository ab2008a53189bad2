// Usage: counter BOARD [private]. Makes calls until it is told to stop. BOARD is a file that holds
// its count of finished steps, and then the word that stops it.
#include "modes.h"

#include <sys/mman.h>
#include <sys/prctl.h>

int main(int count, char** words) {
  require(count > 1, "there is a board");
  if (count > 2) require(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) == 0, "the process is private");
  volatile long* board =
      mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED, open(words[1], O_RDWR), 0);
  require(board != MAP_FAILED, "the board is mapped");
  const int file = create("counted");
  for (; board[1] == 0; ++board[0]) {
    mark("step", 1);
    require(pwrite(file, "x", 1, 0) == 1, "a byte is written");
  }
  puts("stopped");
  return 0;
}

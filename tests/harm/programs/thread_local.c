// Has BYTES of thread-local data, and writes 100 bytes to a file one at a time.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#ifndef BYTES
#define BYTES 2100000
#endif

static __thread volatile char data[BYTES];

int main(void) {
  const int file = open("data", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  for (int i = 0; i < 100; ++i) {
    data[BYTES - 1 - i] = (char)write(file, "x", 1);
    // Lasts long enough for anything that Lagline does in the background.
    usleep(2000);
  }
  printf("%d\n", data[BYTES - 1]);
  return 0;
}

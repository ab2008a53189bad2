// Moves bytes through every kind of call, one file for each, in the working directory.
#define _GNU_SOURCE
#include <aio.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

#include "check.h"

static char block[10000];
// Unknown to the compiler, so that _FORTIFY_SOURCE calls the checking variants.
static volatile int small = 100;
static volatile int read_only = O_RDONLY;

static void descriptors(void) {
  struct iovec halves[] = {{block, 300}, {block + 300, 400}};
  int file = creat("plain", 0644);
  for (int i = 0; i < 10; ++i) CHECK(write(file, block, 1000) == 1000);
  CHECK(pwrite(file, block, 50, 20000) == 50 && writev(file, halves, 2) == 700);
  CHECK(pwritev(file, halves, 2, 0) == 700 && pwritev2(file, halves, 1, 0, 0) == 300);
  CHECK(fsync(file) == 0 && fdatasync(file) == 0 && ftruncate(file, 30000) == 0);
  CHECK(close(file) == 0);

  file = open("plain", read_only);
  CHECK(read(file, block, small) == 100 && pread(file, block, small, 29950) == 50);
  CHECK(readv(file, halves, 2) == 700 && preadv(file, halves, 2, 5) == 700);
  const int folder = open(".", O_DIRECTORY);
  const int copy = openat(folder, "copy", O_CREAT | O_WRONLY, 0644);
  CHECK(sendfile(copy, file, NULL, 2000) == 2000);
  CHECK(copy_file_range(file, NULL, copy, NULL, 3000, 0) == 3000);
  const int twin = dup(copy);
  CHECK(write(twin, block, 11) == 11 && dup2(file, twin) == twin && read(twin, block, 13) == 13);
  CHECK(close(twin) == 0 && close(copy) == 0 && close(file) == 0 && close(folder) == 0);

  char name[] = "tempXXXXXX";
  file = mkstemp(name);
  CHECK(unlink(name) == 0 && write(file, block, 77) == 77 && close(file) == 0);
}

static void names(void) {
  struct stat status;
  CHECK(mkdir("folder", 0755) == 0 && rename("folder", "moved") == 0);
  CHECK(stat("moved", &status) == 0 && rmdir("moved") == 0 && open("absent", O_RDONLY) < 0);
}

static void write_streams(void) {
  FILE* out = fopen("text", "w");
  for (int i = 0; i < 3000; ++i) fprintf(out, "%05d %s\n", i, "line");
  for (int i = 0; i < 500; ++i) fputs(block + sizeof block - small, out);
  CHECK(fflush(out) == 0 && fclose(out) == 0);
  out = fopen("binary", "w");
  for (int i = 0; i < 20; ++i) CHECK(fwrite(block, 10, 999, out) == 999);
  fclose(out);
  out = fopen("letters", "w");
  for (int i = 0; i < 9000; ++i) putc('a', out), putc_unlocked('\n', out);
  CHECK(freopen("reopened", "w", out) == out && putc('b', out) == 'b' && fclose(out) == 0);
  out = fopen("wide", "w");
  for (int i = 0; i < 1000; ++i) fwprintf(out, L"%d\n", i);
  fclose(out);
  // libc writes this one at the exit.
  CHECK(fwrite(block, 1, small, fopen("never-closed", "w")) == 100);
}

static void read_streams(void) {
  char line[200];
  char* grown = NULL;
  size_t room = 0;
  int number = 0;
  FILE* in = fopen("text", "r");
  for (int i = 0; i < 1000; ++i) CHECK(fgets(line, small, in) != NULL);
  for (int i = 0; i < 1000; ++i) CHECK(getline(&grown, &room, in) == 11);
  for (int i = 2000; i < 3000; ++i) CHECK(fscanf(in, "%d line", &number) == 1 && number == i);
  fclose(in);
  free(grown);
  in = fopen("binary", "r");
  CHECK(fseek(in, 70000, SEEK_SET) == 0 && fread(line, 2, small, in) == 100);
  fclose(in);
  in = fopen("letters", "r");
  while (getc(in) != EOF && getc_unlocked(in) != EOF) continue;
  fclose(in);
}

static void asynchronous(void) {
  struct aiocb request = {.aio_fildes = creat("queued", 0644), .aio_buf = block, .aio_nbytes = 640};
  const struct aiocb* list[] = {&request};
  CHECK(aio_write(&request) == 0 && aio_suspend(list, 1, NULL) == 0 && aio_return(&request) == 640);
}

int main(void) {
  memset(block, 'x', sizeof block - 1);
  descriptors();
  names();
  write_streams();
  read_streams();
#if __GLIBC_PREREQ(2, 34)
  asynchronous();
#endif
  return 0;
}

// Assigns each name in a list of files to a server. It reads the list one byte at a time, to stop
// at the end of a line. The fix reads through stdio's buffer.
//
// Usage: file_list slow|fixed LIST
#include <unistd.h>

#include "common.h"

enum { kNameBytes = 256, kServers = 480 };

static bool is_fixed;

PLACE static bool read_name(FILE* list, char* name) {
  if (is_fixed) return fgets(name, kNameBytes, list) != NULL;
  int length = 0;
  while (length < kNameBytes - 1 && read(fileno(list), &name[length], 1) == 1) {
    if (name[length++] == '\n') break;
  }
  name[length] = '\0';
  return length > 0;
}

// Rendezvous hashing: the server for which the name's hash is highest.
static int server_of(const char* name) {
  int best = 0;
  uint64_t highest = 0;
  for (int server = 0; server < kServers; ++server) {
    uint64_t hash = server;
    for (const char* letter = name; *letter; ++letter) hash = (hash ^ *letter) * 0x100000001b3U;
    if (hash > highest) {
      highest = hash;
      best = server;
    }
  }
  return best;
}

int main(int argc, char** argv) {
  is_fixed = asks_for_fix(argc, argv);
  FILE* list = argc > 2 ? fopen(argv[2], "r") : NULL;
  if (!list) {
    fputs("file_list: the second argument must be a readable file\n", stderr);
    return 2;
  }
  long sum = 0;
  char name[kNameBytes];
  while (read_name(list, name)) sum += server_of(name);
  fclose(list);
  printf("%ld\n", sum);
}

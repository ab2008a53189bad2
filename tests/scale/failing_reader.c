// Preloaded into one rank of `lagline report`: makes it fail as it unpacks its first block.
// READER_FAULT is "stall", "die", or anything else for a rank that can read nothing.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

size_t ZSTD_decompressDCtx(void) {  // NOLINT(readability-identifier-naming)
  const char* fault = getenv("READER_FAULT");
  if (fault != NULL && strcmp(fault, "stall") == 0) raise(SIGSTOP);
  if (fault != NULL && strcmp(fault, "die") == 0) raise(SIGKILL);
  return (size_t)-1;
}

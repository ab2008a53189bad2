// Shows what a run really holds, for tests.
//
// Usage: dump_run RUN [--witnesses]
// Prints the unpacked bytes of every record, or each witness as a line of JSON.
#include <fmt/format.h>

#include <fstream>
#include <iostream>

#include "format/layout.h"
#include "format/run.h"

namespace {

using namespace lagline::format;

void print_witness(const RawRecord& raw) {
  const std::optional<Witness> witness = raw.as<Witness>();
  if (!witness) return;
  fmt::print(R"({{"preempted_ns": {}, "blocked_ns": {}, "steal_ns": {}, "throttled_ns": {}, )"
             R"("probes": {}, "minor_faults": {}, "competitor_pid": {}}})"
             "\n",
             witness->preempted_ns, witness->blocked_ns, witness->steal_ns, witness->throttled_ns,
             witness->probes, witness->minor_faults, witness->competitor_pid);
}

void print_bytes(const RawRecord& raw) {
  std::cout.write(reinterpret_cast<const char*>(raw.body().data()), raw.body().size());
}

}  // namespace

int main(int count, char** words) try {
  const Run run = open_run(words[1]);
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(run.folder)) {
    if (path.filename() == kManifestFile) {
      if (count == 2) std::cout << std::ifstream(path).rdbuf();
      continue;
    }
    const ProcessFile file(path);
    file.read(Stream::catalog, count == 2 ? print_bytes : print_witness);
    file.read(Stream::timeline, count == 2 ? print_bytes : print_witness);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// A libFuzzer target for all that reads a run: blocks, records, traces, the analysis and the
// reports.
//
// Checksums would keep a fuzzer from ever reaching the records, so an input is a list of pieces,
// each a kind, a two-byte length and that many bytes, and most kinds are wrapped into valid blocks.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "analysis/analyse.h"
#include "format/run.h"
#include "format/system_files.h"
#include "views/views.h"

namespace {

using namespace lagline;
using format::Bytes;

enum Piece { kCatalog, kTimeline, kTrace, kBareBytes, kNextProcess, kPieceKinds };

/// A process's file, in memory but with a path.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("process", 0)) {}
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  void add_bytes(Bytes bytes) const { format::write_all(descriptor_, bytes.data(), bytes.size()); }

  void add_block(uint16_t stream, Bytes content) {
    static std::vector<uint8_t> workspace(format::BlockPacker::workspace_bytes());
    static std::vector<uint8_t> block(1 << 17);
    const auto length = static_cast<uint32_t>(content.size());
    const Bytes parts[] = {content};
    const size_t size =
        format::BlockPacker(workspace.data())
            .pack({.stream = stream, .position = positions_[stream], .length = length}, parts,
                  block);
    positions_[stream] += length;
    add_bytes({block.data(), size});
  }

 private:
  int descriptor_;
  uint64_t positions_[kBareBytes] = {};
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  MemoryFile files[3];
  size_t current = 0;
  for (format::ByteReader in({data, size}); in.left() > 0;) {
    const int kind = in.byte() % kPieceKinds;
    const size_t low = in.byte();
    const Bytes content = in.take(low | size_t{in.byte()} << 8);
    if (kind < kBareBytes) files[current].add_block(kind, content);
    if (kind == kBareBytes) files[current].add_bytes(content);
    if (kind == kNextProcess) current = std::min(current + 1, std::size(files) - 1);
  }

  format::Run run{.folder = "fuzzed"};
  for (size_t i = 0; i <= current; ++i) run.process_files.emplace_back(files[i].path());
  static std::FILE* const nowhere = std::fopen("/dev/null", "w");
  try {
    const analysis::Result result = analysis::analyse(run, {.threads = 1});
    views::write_text(result, nowhere);
    views::write_json(result, nowhere);
  } catch (const std::runtime_error&) {
    // A refusal is a right answer.
  }
  return 0;
}

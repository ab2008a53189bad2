// Turns the start of a real run into an input for reader_fuzzer. Usage: make_seed RUN > SEED
#include <zstd.h>

#include <cstdio>
#include <cstring>

#include "format/mapped_file.h"
#include "format/run.h"

namespace {

using namespace lagline::format;

void print_piece(int kind, Bytes content) {
  const uint8_t heading[] = {static_cast<uint8_t>(kind), static_cast<uint8_t>(content.size()),
                             static_cast<uint8_t>(content.size() >> 8)};
  std::fwrite(heading, 1, sizeof heading, stdout);
  for (const uint8_t byte : content) std::putchar(byte);
}

}  // namespace

int main(int count, char** words) try {
  constexpr int kNextProcess = 4;
  const Run run = open_run(count > 1 ? words[1] : "");
  for (const std::filesystem::path& path : run.process_files) {
    const MappedFile file(path);
    for (ByteReader in(file.bytes()); in.left() >= sizeof(BlockHeader);) {
      BlockHeader header;
      std::memcpy(&header, in.take(sizeof header).data(), sizeof header);
      const Bytes packed = in.take(header.packed_bytes);
      std::vector<uint8_t> raw(header.raw_bytes);
      ZSTD_decompress(raw.data(), raw.size(), packed.data(), packed.size());
      if (raw.size() <= UINT16_MAX) print_piece(std::min<int>(header.stream, 2), raw);
    }
    print_piece(kNextProcess, {});
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// The helper thread's view of the program's code. The program may unload a library or fork at any
// moment, so this takes none of the loader's locks and reads the program's memory only through the
// kernel, where a page that has gone is an error and not a fault.
#pragma once

#include "format/sample_records.h"
#include "recorder/helper_file.h"
#include "recorder/recording.h"

namespace lagline::recorder {

/// Usable from zeroed memory.
class CodeMap {
 public:
  /// Begins the addresses that were sampled since the last round.
  void begin_round(Recording& recording);
  /// Module 0 if the address lies in no file, or may have changed hands since it was sampled.
  format::Frame frame_at(uintptr_t address);
  /// `Spot::function` for an address that frame_at() has just placed.
  uint64_t function_at(uintptr_t address);

 private:
  struct Function {
    uintptr_t begin;
    uintptr_t end;
  };
  struct Range {
    uintptr_t begin;
    uintptr_t end;
    /// Where its file's first bytes are mapped; 0 for code in no file.
    uintptr_t header;
    uint64_t inode;
    /// Where its path stands in `paths_`.
    uint32_t path;
    /// It appeared in a round in which other code was unloaded.
    uint64_t doubtful_round;
    bool examined;
    uint32_t module;
    uintptr_t bias;
    /// The sorted table of `.eh_frame_hdr`.
    uintptr_t unwind_index;
    uint32_t unwind_entries;
  };
  static constexpr size_t kMaxRanges = 4096;

  Range* find(uintptr_t address);
  void read_ranges(bool after_unload);
  void add_line(std::string_view line, std::span<const Range> old, bool after_unload);
  void examine(Range& range);
  bool copy(uintptr_t address, void* out, size_t bytes);

  Recording* recording_;
  HelperFile memory_;
  /// A search of the unwind table takes a dozen system calls.
  Function recent_functions_[32];
  uint32_t functions_found_;
  uint64_t round_;
  uint32_t code_generation_;
  int64_t next_read_ns_;
  uint64_t read_in_round_;
  /// The last file whose start was seen in the list.
  uintptr_t header_;
  uint64_t header_inode_;
  size_t count_;
  size_t path_bytes_;
  Range ranges_[kMaxRanges];
  Range old_ranges_[kMaxRanges];
  char paths_[512 << 10];
};

}  // namespace lagline::recorder

// The observer's view of a process's code. It reads the process's memory through the kernel, where
// a page that has gone is an error and not a fault. Where it may not, as under Yama, or once the
// process has ended, it reads the same bytes from the files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "format/scribe.h"
#include "observer/frame_table.h"
#include "observer/proc_files.h"

namespace lagline::observer {

/// Addresses in the process.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool holds(uintptr_t address) const { return begin <= address && address < end; }
};

/// What is known of one instruction.
struct CodePlace {
  /// Module 0 if it lies in no file, or its address may have changed hands since it was sampled.
  format::Frame frame;
  /// Empty if the unwind tables do not say; and `Spot::function`.
  Extent function;
  uint64_t function_offset = 0;
  /// Null if there is none. It lives as long as the map.
  const FrameRule* rule = nullptr;
};

class CodeMap {
 public:
  CodeMap(format::Live& live, format::Scribe& scribe, FrameTables& tables)
      : live_(live), scribe_(scribe), tables_(tables) {}

  /// Begins the addresses that were sampled since the last round. `may_read`: the pid is still
  /// this program's.
  void begin_round(bool may_read, bool is_last);
  /// `may_search`: an unknown address is worth a new reading of the process's mappings.
  CodePlace place_of(uintptr_t address, bool may_search);
  /// Grows whenever an address may have come to mean other code.
  uint64_t version() const { return version_; }

  /// The name of a module's file, without its folder.
  std::string_view name_of(uint32_t module) const;

  bool holds(uintptr_t address) { return find(address) != nullptr; }
  /// Copies instructions.
  bool read(uintptr_t address, void* out, size_t bytes);

 private:
  /// Where a part of a module lies in memory, and in its file.
  struct Part {
    uintptr_t address = 0;
    uint64_t offset = 0;

    Part operator+(uint64_t bytes) const { return {address + bytes, offset + bytes}; }
  };
  struct Range {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    /// Where its file's first bytes are mapped; 0 for code in no file.
    uintptr_t header = 0;
    uint64_t file_offset = 0;
    uint64_t inode = 0;
    std::string path;
    /// It appeared in a round in which other code was unloaded.
    uint64_t doubtful_round = 0;
    bool examined = false;
    uint32_t module = 0;
    uintptr_t bias = 0;
    /// The sorted table of `.eh_frame_hdr`.
    Part unwind_index;
    uint32_t unwind_entries = 0;
  };

  struct KnownModule {
    std::string key;
    std::string name;
    /// Read when it is first needed.
    std::shared_ptr<FrameTable> table;
  };

  Range* find(uintptr_t address);
  void read_ranges(bool after_unload);
  void examine(Range& range);
  uint32_t module_id(const Range& range, std::span<const uint8_t> build_id);
  Extent function_at(const Range& range, uintptr_t address);
  FrameTable& table_of(const Range& range);
  Descriptor open_file_of(const Range& range) const;
  bool copy(const Range& range, Part part, void* out, size_t bytes);

  format::Live& live_;
  format::Scribe& scribe_;
  FrameTables& tables_;
  Descriptor memory_;
  bool may_read_ = false;
  bool is_last_ = false;
  std::vector<Range> ranges_;
  /// The starts of functions by their ends: a search of the unwind table takes a dozen system
  /// calls.
  std::map<uintptr_t, uintptr_t> functions_;
  std::map<std::pair<std::string, std::string>, uint32_t> modules_;
  std::map<uint32_t, KnownModule> modules_by_id_;
  uint64_t version_ = 1;
  uint64_t round_ = 0;
  uint64_t read_in_round_ = 0;
  uint32_t code_generation_ = 0;
  int64_t next_read_ns_ = 0;
};

}  // namespace lagline::observer

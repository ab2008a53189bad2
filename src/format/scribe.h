// Turns what a live mapping holds into the blocks of its process's file: once a second in the
// observer, and once more in a salvage.
#pragma once

#include <optional>
#include <vector>

#include "format/encoder.h"
#include "format/live_mapping.h"
#include "format/process_file.h"

namespace lagline::format {

class Scribe {
 public:
  /// `file` is what has been written of the process so far, or null.
  Scribe(Live& live, const ProcessFile* file);

  template <class Record>
  void add(Stream stream, const Record& record) {
    uint8_t buffer[kMaxRecordBytes + 4];
    Encoder encoder(buffer, sizeof buffer);
    encoder.add(record);
    add_encoded(stream, {encoder.data(), encoder.size()});
  }
  void add_encoded(Stream stream, std::span<const uint8_t> records);
  void set_source(std::string_view name, bool active, std::string_view reason = {}) {
    add(Stream::catalog, Source{name, active, reason});
  }

  size_t added_bytes() const { return added_[0].size() + added_[1].size(); }

  /// Adds the new cells, where the threads stand, and the totals that have changed. Unless `all`,
  /// a process with very many of them has them written less often.
  void add_totals(Time now, bool all);

  /// Packs what was added, then what the queues and the trace rings hold, and then `end`.
  std::vector<uint8_t> take_blocks(ClockReading now, const std::optional<End>& end = {});
  /// Lets the process overwrite what those blocks hold, now that they are safe.
  void release_taken();

  /// How the process ended, as far as the mapping tells.
  End end() const;

 private:
  void add_thread_state(uint32_t thread, Time now);
  void add_cell_totals();
  void add_file_totals(uint32_t most_files);
  void add_stdio_totals();
  void pack_process();
  void pack_records(Stream stream, std::span<const uint8_t> records, ClockReading now);
  void pack_stream(Stream stream, ClockReading now);
  void pack_trace(uint32_t thread, ClockReading now);
  void pack(BlockHeader header, BlockPacker::Parts parts);
  uint32_t thread_count() const { return live_.threads_in_use().size(); }

  Live& live_;
  std::vector<uint8_t> added_[2];
  std::vector<uint8_t> blocks_;
  /// How far each stream reaches, and how far its queue and each trace ring have been taken.
  uint64_t positions_[2] = {};
  uint64_t queues_taken_[2] = {};
  std::vector<uint64_t> traces_taken_;

  int64_t totals_credit_bytes_ = 0;
  bool told_of_memory_ = false;
  /// What the last record of each said, in brief.
  std::vector<uint64_t> written_cells_;
  std::vector<uint64_t> written_files_;
  uint64_t written_stdio_[LiveStdio::kMostFunctions] = {};
  uint32_t next_file_ = 0;
};

/// Whether a process that need not be kept has done enough to be worth a file.
bool has_worked_hard(const Live& live, int64_t cpu_ns);

/// The same, or whether it must be kept, where no observer has seen how much CPU time it used.
bool deserves_file_unwatched(const Live& live);

/// Makes the run's folder if it is not there yet, and returns the path of the process's file.
/// Throws std::system_error.
std::filesystem::path prepare_file(Live& live);

}  // namespace lagline::format

// Follows a process's file as it grows, so that its latest part can be read at a cost that does not
// depend on its length.
#pragma once

#include <deque>
#include <map>

#include "format/process_file.h"

namespace lagline::format {

class FileTail {
 public:
  explicit FileTail(std::filesystem::path path) : path_(std::move(path)) {}

  /// Notes the blocks that have been added. Throws std::system_error.
  void catch_up();
  const std::string& host() const { return host_; }
  /// By its host's clock. 0 before the first write.
  int64_t last_write_unix_ns() const { return last_write_unix_ns_; }

  /// Lets go of the timeline that was written before then. Of the catalog, the latest record on
  /// each thing stays.
  void forget_before(int64_t unix_ns);
  /// What has not been forgotten, without any trace.
  ProcessFile open(bool with_timeline = true) const;

 private:
  struct Extent {
    size_t offset;
    BlockHeader header;
    int64_t written_unix_ns;
  };

  void keep_latest(const RawRecord& record);
  void pack_kept();

  std::filesystem::path path_;
  size_t seen_bytes_ = 0;
  std::string host_;
  std::optional<int64_t> unix_offset_ns_;
  int64_t last_write_unix_ns_ = 0;
  std::deque<Extent> recent_;

  /// The older catalog: bodies by type and subject, and the same as blocks.
  std::map<std::pair<RecordType, uint64_t>, std::vector<uint8_t>> kept_;
  std::vector<uint8_t> kept_blocks_;
  ClockReading first_written_;
};

}  // namespace lagline::format

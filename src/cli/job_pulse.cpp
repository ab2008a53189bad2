#include "cli/job_pulse.h"

#include <cstring>
#include <fstream>
#include <thread>

#include "format/hang_records.h"
#include "format/layout.h"
#include "format/process_file.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

struct FileEnd {
  uint64_t bytes = 0;
  std::optional<format::Pulse> pulse;
  bool has_ended = false;
};

/// Opening a file makes NFS ask its server for the size.
FileEnd read_file_end(const fs::path& path) {
  constexpr std::streamoff kFirstTryBytes = 16 << 10;
  constexpr std::streamoff kMostBytes = 4 << 20;
  std::ifstream in(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = std::max<std::streamoff>(in.tellg(), 0);
  FileEnd end{.bytes = static_cast<uint64_t>(size)};
  for (std::streamoff reach = kFirstTryBytes; !end.pulse && !end.has_ended; reach *= 16) {
    std::vector<uint8_t> tail(std::min(reach, size));
    in.seekg(size - std::ssize(tail));
    if (!in.read(reinterpret_cast<char*>(tail.data()), std::ssize(tail))) break;
    // The block that is cut counts as damage, and is skipped.
    format::ProcessFile(std::move(tail)).read(format::Stream::catalog, [&](const auto& record) {
      if (const auto pulse = record.template as<format::Pulse>()) end.pulse = pulse;
      end.has_ended = end.has_ended || record.type() == format::RecordType::end ||
                      record.type() == format::RecordType::exit;
    });
    if (reach >= std::min(size, kMostBytes)) break;
  }
  return end;
}

}  // namespace

double JobPulseReader::standstill_s(double enough_s) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder_, absent)) {
    if (file.extension() != format::kProcessSuffix || ended_.contains(file)) continue;
    files.push_back(file);
    if (file == moved_last_) std::swap(files.front(), files.back());
  }
  format::JobPulse job;
  for (const fs::path& file : files) {
    const FileEnd end = read_file_end(file);
    const auto now = std::chrono::steady_clock::now();
    Growth& growth = growths_[file];
    if (growth.bytes != end.bytes) growth = {end.bytes, now};
    if (end.has_ended) ended_.insert(file);
    if (end.has_ended || !end.pulse ||
        now - growth.seen > std::chrono::duration<double>(format::kLongestSilenceS)) {
      continue;
    }
    job.add(*end.pulse);
    if (job.still_ms >= 1000 * enough_s) continue;
    moved_last_ = file;
    return job.still_ms / 1000.0;
  }
  return job.standstill_ms() / 1000.0;
}

bool JobPulseReader::goes_on_standing(double enough_s) {
  using namespace std::chrono_literals;
  if (standstill_s(enough_s) < enough_s) return false;
  const auto since = std::chrono::steady_clock::now();
  const auto is_stale = [&](const auto& each) {
    return !ended_.contains(each.first) && each.second.seen <= since &&
           since - each.second.seen < std::chrono::duration<double>(format::kLongestSilenceS);
  };
  for (auto pause = 400ms; pause < 2s; pause += pause / 2) {
    std::this_thread::sleep_for(pause);
    if (standstill_s(enough_s) < enough_s) return false;
    if (std::ranges::none_of(growths_, is_stale)) return ended_.size() < growths_.size();
  }
  return false;
}

}  // namespace lagline::cli

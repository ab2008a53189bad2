// A process's live mapping, as opened from outside by its observer or by a salvage.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/live.h"

namespace lagline::format {

/// A text in shared memory, which another process may have left without its closing zero.
template <size_t kSize>
std::string_view text_in(const char (&text)[kSize]) {
  return {text, strnlen(text, kSize)};
}
template <size_t kSize>
std::string_view text_in(const Text<kSize>& text) {
  return {text.c_str(), strnlen(text.c_str(), kSize)};
}

class LiveMapping {
 public:
  /// Null unless the file is this user's, and a mapping that this build has set up.
  static std::unique_ptr<LiveMapping> open(const std::filesystem::path& path);
  /// Zeroed private memory, in place of a mapping that a process does not have. Null on failure.
  static std::unique_ptr<LiveMapping> stand_in(size_t bytes);

  ~LiveMapping();
  LiveMapping(const LiveMapping&) = delete;
  LiveMapping& operator=(const LiveMapping&) = delete;

  Live& live() const { return *live_; }
  bool is_stand_in() const { return file_ < 0; }

  /// Takes the right to write its process's file. Fails while another has that.
  bool claim() const { return take_hold(file_, Hold::observer); }
  /// Whether its process has neither ended nor become another program. Not for a stand-in.
  bool is_in_use() const;
  /// Takes its name away. Its memory goes when the last user does.
  void remove() const;

  /// Puts `real` in this stand-in's place, at the same address. Fails if it is larger.
  bool become(LiveMapping& real);

 private:
  LiveMapping(std::filesystem::path path, int file, void* memory, size_t bytes)
      : path_(std::move(path)), file_(file), live_(static_cast<Live*>(memory)), bytes_(bytes) {}

  std::filesystem::path path_;
  int file_;
  Live* live_;
  size_t bytes_;
};

struct SharedFile {
  std::filesystem::path path;
  uint64_t token = 0;

  bool is_board() const { return token == job_of_token(token); }
};
/// The boards and mappings in one of kSharedFolders, of any user.
std::vector<SharedFile> list_shared_files(const char* folder);

/// Removes a file that its process was killed while setting up.
void remove_if_never_set_up(const std::filesystem::path& path);

/// Whether the process with this identity runs now. Unknown if it ran on another host.
std::optional<bool> still_runs(std::string_view boot_id, int32_t pid, uint64_t start_jiffies);

}  // namespace lagline::format

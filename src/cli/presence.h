// A small hidden file by which a process tells others, on any host, that it is at work in a folder.
// File locks would end with their owner too, but many cluster file systems have none, or keep them
// to one host.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

namespace lagline::cli {

/// Begins the name of the file that a `lagline run` keeps in its run while it lives.
inline constexpr char kPresencePrefix[] = ".lagline-present-";

/// Whoever has not written for this long on another host is taken for dead. A shared file system
/// may show a write half a minute late.
inline constexpr std::chrono::seconds kLongestSilence(60);

/// Makes the file in this process's name. Returns 0 or the error, which is EEXIST if it is there.
int make_presence(const std::filesystem::path& file);

/// Sets the file's time to now, by the file server's clock. Returns false if it has gone.
bool renew_presence(const std::filesystem::path& file);

/// Whether the file's maker runs. Unknown on another host, or in another pid namespace.
std::optional<bool> maker_runs(const std::filesystem::path& file);

/// When the file was last written, as its server has it now. Nothing if it has gone.
std::optional<std::chrono::nanoseconds> written_at(const std::filesystem::path& file);

/// Shows that a run is in use, even while none of its processes writes.
class RunPresence {
 public:
  /// Each host's first rank has a file. It may come late, so the earliest of the job's other ranks
  /// has one too. Does without the file if that cannot be made.
  RunPresence(const std::filesystem::path& folder, bool is_first_on_host);

  /// Starts a thread that renews the file from now on.
  void keep_fresh() const;
  void leave() const;

 private:
  std::filesystem::path file_;
  bool is_own_;
};

}  // namespace lagline::cli

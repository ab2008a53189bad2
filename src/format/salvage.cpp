// Recovers what a process left in its live mapping when there was no observer to write it.
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "format/catalog.h"
#include "format/file_writer.h"
#include "format/run.h"
#include "format/scribe.h"

namespace lagline::format {
namespace {

namespace fs = std::filesystem;

/// The token comes from a file that anyone may have written, so the mapping must agree with it.
std::unique_ptr<LiveMapping> mapping_of(const Identity& process) {
  if (process.live_token == 0) return nullptr;
  for (const char* folder : kSharedFolders) {
    auto mapping = LiveMapping::open(SharedPath(folder, process.live_token).c_str());
    if (mapping && mapping->live().process.pid == process.pid) return mapping;
  }
  return nullptr;
}

/// Its observer, if it has one, is just about to write its end and let go.
bool claim_soon(const LiveMapping& mapping) {
  constexpr int kMostLooks = 30;
  Live& live = mapping.live();
  for (int looks = 0; !mapping.claim(); ++looks) {
    if (looks == kMostLooks || live.is_finished.get()) return false;
    const uint32_t answers = live.answers;
    ring(live.bell);
    await_change(live.answers, answers, kSliceNs);
  }
  return true;
}

std::vector<uint8_t> remaining_blocks(Live& live, const ProcessFile* file) {
  Scribe scribe(live, file);
  scribe.set_source("observer", false,
                    live.is_watched.get()
                        ? "it was killed; calls are counted to the end, but nothing else is known "
                          "after its last write"
                        : "none was running; calls are counted, but nothing else is known");
  scribe.add_totals(live.last_reading().ticks, true);
  return scribe.take_blocks(live.last_reading(), scribe.end());
}

/// The original of a run that was copied still needs the mapping.
bool is_copy(const fs::path& path, const Live& live) {
  const fs::path own = text_in(live.file);
  std::error_code ignored;
  return fs::exists(own, ignored) && !fs::equivalent(path, own, ignored);
}

/// Throws std::system_error, and then leaves the mapping for a later try.
void salvage_into_own_file(const LiveMapping& mapping) {
  Live& live = mapping.live();
  std::optional<ProcessFile> file;
  if (fs::exists(text_in(live.file))) file.emplace(fs::path(text_in(live.file)));
  if (file ? !read_catalog(*file).end : deserves_file_unwatched(live)) {
    const fs::path path = file ? fs::path(text_in(live.file)) : prepare_file(live);
    append_to_file(path, remaining_blocks(live, file ? &*file : nullptr));
  }
  mapping.remove();
}

/// Visits this user's mappings whose processes have gone, and tidies up what was never set up.
void for_each_left_mapping(const auto& visit) {
  for (const char* folder : kSharedFolders) {
    for (const SharedFile& file : list_shared_files(folder)) try {
        const auto mapping = file.is_board() ? nullptr : LiveMapping::open(file.path);
        if (mapping && !mapping->is_in_use()) visit(*mapping);
        if (!mapping) remove_if_never_set_up(file.path);
      } catch (const std::runtime_error&) {
        // It stays for a later try, and check_salvaged() tells of it.
      }
  }
}

/// A board is litter once its job has neither observer, `lagline run` nor mapping on this host.
void remove_idle_boards() {
  for (const char* folder : kSharedFolders) {
    const std::vector<SharedFile> files = list_shared_files(folder);
    for (const SharedFile& each : files) {
      const auto is_of_job = [&](const SharedFile& other) {
        return !other.is_board() && job_of_token(other.token) == each.token;
      };
      if (!each.is_board() || std::ranges::any_of(files, is_of_job)) continue;
      const int file = open_shared(each.path.c_str());
      Board* board =
          file >= 0 && take_hold(file, Hold::observer) ? find_board(each.token) : nullptr;
      if (board != nullptr) {
        board->stage = Board::kClosing;
        const bool is_idle = !is_held(file, Hold::user);
        if (is_idle) unlink(each.path.c_str());
        board->stage = is_idle ? Board::kClosed : Board::kOpen;
      }
      close_board(board);
      close_file(file);
    }
  }
}

}  // namespace

std::optional<bool> is_running(const Process& process) {
  return still_runs(process.boot_id, process.pid, process.start_jiffies);
}

std::optional<bool> is_supervised(const Manifest& manifest) {
  const std::string here = std::string(host_name().view()) + ':';
  if (!manifest.job.starts_with(here)) return std::nullopt;
  const std::string_view process = after(manifest.job, here);
  char buffer[1024];
  const ProcStat stat = read_process_stat(number_at(process), buffer);
  if (!stat.valid() || stat.state() == 'Z' ||
      std::cmp_not_equal(stat.start_jiffies(), number_at(after(process, ":")))) {
    return false;
  }
  // Some launchers' jobs are known by a process of the launcher's.
  return stat.name() == "lagline" ? std::optional(true) : std::nullopt;
}

bool awaits_salvage(const std::filesystem::path& path) try {
  const ProcessFile file(path);
  const std::optional<Identity> process = identity_of(file);
  const auto mapping = process ? mapping_of(*process) : nullptr;
  return mapping && !mapping->is_in_use() && !read_catalog(file).end;
} catch (const std::system_error&) {
  return false;
}

std::optional<Identity> identity_of(const ProcessFile& file) {
  std::optional<Identity> identity;
  file.read_first_block([&](const RawRecord& raw) {
    if (const std::optional<Process> process = raw.as<Process>()) {
      identity = {process->pid, process->launcher_rank, std::string(process->boot_id),
                  process->live_token};
    }
  });
  return identity;
}

void salvage_run(const fs::path& folder) {
  const fs::path wanted = (fs::absolute(folder) / "").parent_path();
  for_each_left_mapping([&](const LiveMapping& mapping) {
    const fs::path own = fs::path(text_in(mapping.live().file)).parent_path();
    std::error_code absent;
    if (own != wanted && !fs::equivalent(own, wanted, absent)) return;
    if (claim_soon(mapping)) salvage_into_own_file(mapping);
  });
  remove_idle_boards();
}

void salvage_forgotten_mappings() {
  // The epilogue of its own job comes first.
  constexpr std::chrono::seconds kSilence(5);
  // A run that cannot be found may have been moved, and get reported yet.
  constexpr std::chrono::hours kOrphanLife(24);
  for_each_left_mapping([&](const LiveMapping& mapping) {
    Live& live = mapping.live();
    const auto silence = std::chrono::steady_clock::now().time_since_epoch() -
                         std::chrono::nanoseconds(live.last_reading().monotonic_ns);
    if (silence < kSilence || !mapping.claim()) return;
    if (fs::exists(fs::path(text_in(live.file)).parent_path())) {
      salvage_into_own_file(mapping);
    } else if (silence > kOrphanLife) {
      mapping.remove();
    }
  });
  remove_idle_boards();
}

ProcessFile open_process(const std::filesystem::path& path) {
  ProcessFile file(path);
  const std::optional<Identity> process = identity_of(file);
  const auto mapping = process ? mapping_of(*process) : nullptr;
  if (!mapping || mapping->is_in_use()) return file;
  const bool is_ours = claim_soon(*mapping);
  // More may have been written meanwhile.
  file = ProcessFile(path);
  if (!is_ours) return file;
  try {
    Live& live = mapping->live();
    if (!read_catalog(file).end) {
      const std::vector<uint8_t> blocks = remaining_blocks(live, &file);
      file.append(blocks);
      append_to_file(path, blocks);
    }
    if (!is_copy(path, live)) mapping->remove();
  } catch (const std::system_error&) {
    // The run is read-only. The mapping stays for a later salvage.
  }
  return file;
}

}  // namespace lagline::format

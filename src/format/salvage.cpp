// Recovers what a killed process left in its live mapping.
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <utility>

#include "format/catalog.h"
#include "format/drain.h"
#include "format/file_writer.h"
#include "format/mapped_file.h"
#include "format/run.h"

namespace lagline::format {
namespace {

namespace fs = std::filesystem;

/// The mapping's path comes from a file that anyone may have written, so all of it is checked.
const Live* as_live(const MappedFile& mapping, const Identity& process) {
  const Bytes bytes = mapping.bytes();
  const auto* live = reinterpret_cast<const Live*>(bytes.data());
  const bool valid = bytes.size() == Live::bytes(process.traced) && live->magic == kLiveMagic &&
                     live->token == process.live_token && live->size_bytes == bytes.size();
  return valid ? live : nullptr;
}

bool is_blank(const MappedFile& mapping) {
  return mapping.bytes().size() < sizeof(uint64_t) || mapping.bytes()[0] == 0;
}

fs::path file_of(const Live& live) {
  return std::string(live.file.c_str(), strnlen(live.file.c_str(), sizeof live.file));
}

/// The original of a run that was copied still needs the mapping.
bool is_copy(const fs::path& path, const Live& live) {
  std::error_code ignored;
  return fs::exists(file_of(live), ignored) && !fs::equivalent(path, file_of(live), ignored);
}

std::optional<bool> still_runs(std::string_view boot_id, int32_t pid, uint64_t start_jiffies) {
  static const Text<80> here = boot_identity();
  if (boot_id != here.view()) return std::nullopt;
  char buffer[1024];
  const ProcStat stat = read_process_stat(pid, buffer);
  // A process whose main thread has ended looks dead too, but has other threads.
  const bool dead = (stat.state() == 'Z' && stat.threads() <= 1) || stat.state() == 'X';
  return stat.valid() && stat.start_jiffies() == start_jiffies && !dead;
}

void salvage_if_forgotten(const fs::path& mapping_path) {
  struct stat status {};
  if (lstat(mapping_path.c_str(), &status) != 0 || status.st_uid != geteuid()) return;
  const MappedFile mapping(mapping_path);
  const auto* live = reinterpret_cast<const Live*>(mapping.bytes().data());
  // Its process was killed while it set the mapping up.
  constexpr time_t kSetUpS = 600;
  if (is_blank(mapping) && time(nullptr) - status.st_mtime > kSetUpS) fs::remove(mapping_path);
  if (mapping.bytes().size() < Live::bytes(false) || live->magic != kLiveMagic) return;
  if (live->on_trial.get() && !fs::exists(file_of(*live))) {
    const std::string_view boot_id(live->boot_id.c_str(),
                                   strnlen(live->boot_id.c_str(), sizeof live->boot_id));
    if (still_runs(boot_id, live->pid, live->start_jiffies) == false) fs::remove(mapping_path);
  }
  // A living helper notes the time ten times a second. The epilogue of its own job comes first.
  constexpr std::chrono::seconds kSilence(5);
  // A run that cannot be found may have been moved, and get reported yet.
  constexpr std::chrono::hours kOrphanLife(24);
  const auto silence = std::chrono::steady_clock::now().time_since_epoch() -
                       std::chrono::nanoseconds(live->alive_monotonic_ns.get());
  if (silence < kSilence) return;
  if (fs::exists(file_of(*live))) {
    open_process(file_of(*live));
  } else if (silence > kOrphanLife) {
    fs::remove(mapping_path);
  }
}

std::vector<uint8_t> remaining_blocks(const Live& live, bool traced, const ProcessFile& file) {
  std::vector<uint8_t> blocks;
  std::vector<uint8_t> workspace(BlockPacker::workspace_bytes());
  const auto keep = [](void* context, Bytes bytes) {
    auto& kept = *static_cast<std::vector<uint8_t>*>(context);
    kept.insert(kept.end(), bytes.begin(), bytes.end());
    return true;
  };
  const auto drain = std::make_unique<Drain>(workspace.data(), keep, &blocks);
  drain->set_time({live.alive_ticks.get(), live.alive_monotonic_ns.get()});

  // The kill may have come between a write and the moving of a tail.
  for (const Stream stream : {Stream::catalog, Stream::timeline}) {
    const LiveQueue& queue = live.queues[static_cast<int>(stream)];
    drain->add_queue(live, stream,
                     std::max(queue.tail.get(), file.stream_end(static_cast<uint16_t>(stream))),
                     queue.head.get());
  }
  Time last_alive = live.alive_ticks.get();
  uint64_t dropped = live.dropped;
  for (uint32_t thread = 0; thread < std::min(live.thread_count.get(), kMaxThreads); ++thread) {
    const LiveThread& state = live.threads[thread];
    const uint64_t written =
        std::max(state.trace_tail.get(),
                 file.stream_end(static_cast<uint16_t>(Stream::first_trace) + thread));
    if (traced && thread < kSharedTraceRings) {
      drain->add_trace(live, thread, live.traces[thread], written, state.trace_head.get());
    } else if (state.trace_head.get() > written) {
      dropped += state.trace_head.get() - written;
    }
    drain->add_thread_state(live, thread, live.alive_ticks.get());
    last_alive = std::max({last_alive, state.last_end.get(), state.open_since.get()});
  }
  for (uint32_t id = 1; id < std::min(live.cell_count.get(), kMaxCells); ++id) {
    drain->add(live.cells[id].key.unpack(id));
    drain->add(Total{id, live.cells[id].sums()});
  }
  drain->add(End{last_alive, live.ending.get(), live.ending_code.get(), dropped,
                 live.peak_rss_bytes.get()});
  drain->flush();
  return blocks;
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
  return process && still_runs(process->boot_id, process->pid, process->start_jiffies) == false &&
         as_live(MappedFile(live_path(process->live_token).c_str()), *process) != nullptr &&
         !read_catalog(file).end;
} catch (const std::system_error&) {
  return false;
}

std::optional<Identity> identity_of(const ProcessFile& file) {
  std::optional<Identity> identity;
  file.read_first_block([&](const RawRecord& raw) {
    if (const std::optional<Process> process = raw.as<Process>()) {
      identity = {process->pid,           process->launcher_rank,
                  process->traced,        std::string(process->boot_id),
                  process->start_jiffies, process->live_token};
    }
  });
  return identity;
}

void salvage_forgotten_mappings() {
  const fs::path example = live_path(0).c_str();
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(example.parent_path(), ignored)) {
    const std::string name = path.filename();
    if (!name.starts_with("lagline-") || name.size() != example.filename().string().size())
      continue;
    try {
      salvage_if_forgotten(path);
    } catch (const std::runtime_error&) {
      // It is another job's trouble, and not this one's.
    }
  }
}

ProcessFile open_process(const std::filesystem::path& path) {
  ProcessFile file(path);
  const std::optional<Identity> process = identity_of(file);
  if (!process || process->live_token == 0) return file;
  const Text<48> mapping_path = live_path(process->live_token);
  if (access(mapping_path.c_str(), R_OK) != 0 ||
      still_runs(process->boot_id, process->pid, process->start_jiffies) != false)
    return file;

  try {
    const MappedFile mapping(mapping_path.c_str());
    // The process may have written more before it died.
    file = ProcessFile(path);
    const Live* live = as_live(mapping, *process);
    if (live != nullptr && !read_catalog(file).end) {
      const std::vector<uint8_t> blocks = remaining_blocks(*live, process->traced, file);
      file.append(blocks);
      append_to_file(path, blocks);
    }
    // A mapping of another build stays for that build's `report`; one that was never set up goes.
    if (live != nullptr ? !is_copy(path, *live) : is_blank(mapping)) unlink(mapping_path.c_str());
  } catch (const std::system_error&) {
    // The run is read-only, or another salvage came first. The mapping stays for a later one.
    if (access(mapping_path.c_str(), F_OK) != 0) file = ProcessFile(path);
  }
  return file;
}

}  // namespace lagline::format

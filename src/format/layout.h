// The names of a run's files, and the variables that carry settings to the injected library.
#pragma once

#include <algorithm>

#include "format/system_files.h"

namespace lagline::format {

/// The pid of the launcher whose command line has been seen to.
inline constexpr char kForwardedByVariable[] = "LAGLINE_FORWARDED_BY";

/// A reason of the source `salvage`.
inline constexpr char kMemoryGoesWithJob[] =
    "Slurm removes this /dev/shm with the job, so `lagline salvage` works only until then";

inline constexpr char kManifestFile[] = "lagline-run.txt";
/// Begins the name of a file that is still being written.
inline constexpr char kDraftPrefix[] = ".lagline-draft-";
/// Begins the name of an empty file by which a rank says that it has been in the folder.
inline constexpr char kSeatPrefix[] = ".lagline-seat-";
inline constexpr char kProcessSuffix[] = ".process";
inline constexpr char kSymbolSuffix[] = ".names";
/// The names that rank 0's `lagline run` saved. It tells ranks that end later that it has gone.
inline constexpr char kJobSymbolFile[] = "job.names";
inline constexpr char kCommandFile[] = "command.exit";
/// Begins the name of a hang's report, which goes on with its number and ".txt".
inline constexpr char kHangPrefix[] = "hang-";

inline Text<40> draft_name(uint64_t token) {
  return Text<40>("%s%016llx", kDraftPrefix, static_cast<unsigned long long>(token));
}

/// HOST-PID-TOKEN.process. The token keeps apart processes that share a pid, as across an exec.
inline Text<128> process_file_name(int32_t pid, uint64_t token) {
  char host[72] = {};
  const Text<72> name = host_name();
  std::replace_copy(name.view().begin(), name.view().end(), host, '/', '_');
  return Text<128>("%s-%d-%06x%s", host, pid, static_cast<unsigned>(token >> 8 & 0xFFFFFF),
                   kProcessSuffix);
}

/// The host in the name of a process's file. Empty if the name is of another form.
inline std::string_view host_of_file(std::string_view name) {
  constexpr size_t kTailBytes = sizeof "-123456" + sizeof kProcessSuffix - 2;
  if (name.size() <= kTailBytes || name[name.size() - kTailBytes] != '-') return {};
  name.remove_suffix(kTailBytes);
  const size_t dash = name.rfind('-');
  return {name.data(), dash != std::string_view::npos ? dash : 0};
}

/// The pid in the name of a process's file, if that was made on this host; else 0.
inline int32_t local_pid_of_file(std::string_view name) {
  constexpr size_t kTailBytes = sizeof "-123456" + sizeof kProcessSuffix - 2;
  if (name.size() <= kTailBytes || !name.ends_with(kProcessSuffix)) return 0;
  name.remove_suffix(kTailBytes);
  const size_t digits = name.rfind('-') + 1;
  const auto pid = static_cast<int32_t>(number_at({name.data() + digits, name.size() - digits}));
  const Text<128> local = process_file_name(pid, 0);
  return local.view().size() == name.size() + kTailBytes && local.view().starts_with(name) ? pid
                                                                                           : 0;
}

/// The run's folder, as an absolute path.
inline constexpr char kRunVariable[] = "LAGLINE_RUN";
/// The run's manifest with tabs for line ends, for hosts on whose disks the folder does not exist.
inline constexpr char kManifestVariable[] = "LAGLINE_MANIFEST";
/// The names of the variables that a launcher must pass on to its ranks, separated by commas.
inline constexpr char kForwardVariable[] = "LAGLINE_FORWARD";
inline constexpr char kKeepArgumentsVariable[] = "LAGLINE_KEEP_ARGS";
inline constexpr char kTraceVariable[] = "LAGLINE_TRACE";
/// The size in bytes at which a process's trace stops.
inline constexpr char kMaxSizeVariable[] = "LAGLINE_MAX_SIZE";
/// Shell patterns for the programs to record or to leave alone, separated by commas.
inline constexpr char kOnlyVariable[] = "LAGLINE_ONLY";
inline constexpr char kSkipVariable[] = "LAGLINE_SKIP";
/// Sources to leave off, separated by commas.
inline constexpr char kDisableVariable[] = "LAGLINE_DISABLE";

}  // namespace lagline::format

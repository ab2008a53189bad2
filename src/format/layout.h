// The names of a run's files, and the variables that carry settings to the injected library.
#pragma once

#include <algorithm>

#include "format/system_files.h"

namespace lagline::format {

inline constexpr char kManifestFile[] = "lagline-run.txt";
/// Begins the name of a file that is still being written.
inline constexpr char kDraftPrefix[] = ".lagline-draft-";
inline constexpr char kProcessSuffix[] = ".process";
inline constexpr char kSymbolSuffix[] = ".names";
inline constexpr char kCommandFile[] = "command.exit";

/// HOST-PID-TOKEN.process. The token keeps apart processes that share a pid, as across an exec.
inline Text<128> process_file_name(int32_t pid, uint64_t token) {
  char host[72] = {};
  const Text<72> name = host_name();
  std::replace_copy(name.view().begin(), name.view().end(), host, '/', '_');
  return Text<128>("%s-%d-%06x%s", host, pid, static_cast<unsigned>(token >> 40), kProcessSuffix);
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
inline constexpr char kTraceVariable[] = "LAGLINE_TRACE";
/// The size in bytes at which a process's trace stops.
inline constexpr char kMaxSizeVariable[] = "LAGLINE_MAX_SIZE";
/// Shell patterns for the programs to record or to leave alone, separated by commas.
inline constexpr char kOnlyVariable[] = "LAGLINE_ONLY";
inline constexpr char kSkipVariable[] = "LAGLINE_SKIP";
/// Sources to leave off, separated by commas.
inline constexpr char kDisableVariable[] = "LAGLINE_DISABLE";

}  // namespace lagline::format

#include "recorder/settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "format/launcher.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "recorder/recorder.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

Settings the_settings;
bool settings_are_read = false;

const char* setting(const char* name) {
  // A setuid program must not write where its caller says.
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

/// By the name that the program was called by, or that of its file.
bool program_matches(std::string_view patterns) {
  char path[1024] = {};
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
  const char* slash = std::strrchr(path, '/');
  for (; !patterns.empty(); patterns = format::after(patterns, ",")) {
    const std::string_view one = format::before(patterns, ',');
    const format::Text<256> pattern("%.*s", static_cast<int>(one.size()), one.data());
    for (const char* name : {const_cast<const char*>(program_invocation_short_name),
                             slash != nullptr ? slash + 1 : ""}) {
      if (fnmatch(pattern.c_str(), name, 0) == 0) return true;
    }
  }
  return false;
}

bool is_filtered_out() {
  const std::string_view only = setting(format::kOnlyVariable);
  const std::string_view skip = setting(format::kSkipVariable);
  return (!only.empty() && !program_matches(only)) || (!skip.empty() && program_matches(skip));
}

}  // namespace

const Settings& settings() {
  if (!settings_are_read) {
    std::snprintf(the_settings.run, sizeof the_settings.run, "%s", setting(format::kRunVariable));
    std::snprintf(the_settings.disabled, sizeof the_settings.disabled, "%s",
                  setting(format::kDisableVariable));
    the_settings.traced = format::number_at(setting(format::kTraceVariable)) != 0;
    const uint64_t max_size = format::number_at(setting(format::kMaxSizeVariable));
    the_settings.max_trace_bytes = max_size != 0 ? max_size : UINT64_MAX;
    the_settings.skipped = is_filtered_out();
    remember_standard_error();
    settings_are_read = true;
  }
  return the_settings;
}

bool enabled(std::string_view source) {
  for (std::string_view list = settings().disabled; !list.empty();
       list = format::after(list, ",")) {
    if (format::before(list, ',') == source) return false;
  }
  return true;
}

bool make_own_run() {
  char here[3072];
  if (getcwd(here, sizeof here) == nullptr) return false;
  const format::JobKey job = format::job_key(format::find_launcher());
  const format::Path folder("%s/lagline-%s-%s", here, program_invocation_short_name,
                            format::short_job_name(job).c_str());
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  int error = mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST ? 0 : errno;
  if (error == 0) {
    error = format::write_manifest(folder.c_str(), job.c_str(), program_invocation_short_name,
                                   now.tv_sec * 1'000'000'000 + now.tv_nsec);
  }
  if (error != 0) {
    char buffer[128];
    set_warning(format::Path("cannot write %s: %s", folder.c_str(),
                             strerror_r(error, buffer, sizeof buffer))
                    .view());
    return false;
  }
  std::memcpy(the_settings.run, folder.c_str(), sizeof the_settings.run);
  return true;
}

}  // namespace lagline::recorder

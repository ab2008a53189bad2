#include "recorder/settings.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "format/launcher.h"
#include "recorder/clock.h"
#include "recorder/recorder.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

/// Zeroes take no room in the library's file, and no page that every process would have to copy.
alignas(Settings) constinit char settings_memory[sizeof(Settings)] = {};
constinit bool settings_are_read = false;

Settings& own_settings() { return *reinterpret_cast<Settings*>(settings_memory); }

const char* setting(const char* name) {
  // A setuid program must not write where its caller says.
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

void find_program(Settings& own) {
  // Started as `ld.so PROGRAM`, the process's own file is the loader, which then has no base.
  if (getauxval(AT_BASE) == 0 && realpath(program_invocation_name, own.program) != nullptr) return;
  const long bytes =
      syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", own.program, sizeof own.program - 1);
  own.program[std::max(bytes, 0L)] = '\0';
  const auto* called = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  if (bytes <= 0 && (called == nullptr || realpath(called, own.program) == nullptr)) {
    own.program[0] = '\0';
  }
}

void select_this_program(Settings& own) {
  // printf would cost each process of the job two page faults.
  char parent_file[32] = "/proc/";
  char* const digits = parent_file + std::strlen(parent_file);
  std::ranges::copy(std::string_view("/comm"), format::write_number(getppid(), digits));
  char parent[24];
  const Program program{
      .name = program_invocation_short_name,
      .path = own.program,
      .parent_name = format::before(format::read_start(parent_file, parent), '\n'),
      .only = setting(format::kOnlyVariable),
      .skip = setting(format::kSkipVariable)};
  own.selection = select_program(program);
  own.is_command = program.is_command();
}

}  // namespace

const Settings& settings() {
  Settings& own = own_settings();
  if (!settings_are_read) {
    own.read(setting);
    own.destination.read(setting);
    // With no run, only a probe that the user named can start one.
    if (own.destination.folder[0] != '\0') {
      find_program(own);
      select_this_program(own);
    }
    if (own.has_run()) remember_standard_error();
    settings_are_read = true;
  }
  return own;
}

bool enabled(std::string_view source) { return settings().enabled(source); }

bool choose_own_run() {
  char here[3072];
  if (getcwd(here, sizeof here) == nullptr) return false;
  Settings& own = own_settings();
  const format::JobKey job = format::job_key(format::find_launcher());
  const format::Path folder("%s/lagline-%s-%s", here, program_invocation_short_name,
                            format::short_job_name(job).c_str());
  format::copy_text(folder.view(), own.destination.folder);
  format::copy_text(format::manifest_text(job.c_str(), program_invocation_short_name,
                                          clock_ns(CLOCK_REALTIME), format::host_name().c_str())
                        .view(),
                    own.destination.manifest);
  find_program(own);
  remember_standard_error();
  return true;
}

void hide_run_from_children() {
  // In place, since another thread may be reading the environment, and malloc may not be safe.
  for (const char* name : {format::kRunVariable, format::kForwardVariable}) {
    if (char* value = secure_getenv(name)) *value = '\0';
  }
}

}  // namespace lagline::recorder

#include "cli/guest_environment.h"

#include <fmt/format.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

#include "format/layout.h"

namespace lagline::cli {
namespace {

void prepend(Launch& launch, const std::string& variable, const std::string& entry) {
  std::string& list = launch.environment[variable];
  if ((":" + list + ":").find(":" + entry + ":") != std::string::npos) return;
  list = list.empty() ? entry : entry + ":" + list;
}

}  // namespace

std::filesystem::path guest_library() {
  std::error_code no_proc;
  std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", no_proc);
  if (no_proc) {
    program = std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
  }
  const std::filesystem::path prefix = program.parent_path().parent_path();
  std::filesystem::path library = prefix / LAGLINE_GUEST_DIR / "liblagline.so";
  if (access(library.c_str(), R_OK) != 0) {
    throw std::runtime_error(
        fmt::format("{} is missing; install Lagline again, and move bin and lib only together",
                    library.string()));
  }
  return library;
}

std::map<std::string, std::string> current_environment() {
  std::map<std::string, std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

void preload_guest(Launch& launch) {
  const std::string path = launch.guest.string();
  if (path.find_first_of(":;") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "the loader cannot take {}; install Lagline under a path with no colon or semicolon",
        path));
  }
  // The loader splits LD_PRELOAD at blanks, but not its search path.
  const bool has_blank = path.find(' ') != std::string::npos;
  if (has_blank) prepend(launch, "LD_LIBRARY_PATH", launch.guest.parent_path().string());
  prepend(launch, "LD_PRELOAD", has_blank ? launch.guest.filename().string() : path);
  // A program built with AddressSanitizer otherwise refuses to start behind a preloaded library.
  prepend(launch, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

void announce_run(Launch& launch, const std::filesystem::path& folder,
                  const format::Manifest& manifest) {
  launch.environment[format::kRunVariable] = std::filesystem::absolute(folder);
  std::string& text = launch.environment[format::kManifestVariable] = format::text_of(manifest);
  std::replace(text.begin(), text.end(), '\n', '\t');

  std::string& forwarded = launch.environment[format::kForwardVariable];
  std::vector<std::string> names;
  for (const auto& [name, value] : launch.environment) {
    const char* before = std::getenv(name.c_str());
    const bool is_ours =
        name.starts_with("LAGLINE_") || value.find(launch.guest.filename()) != std::string::npos;
    if (is_ours || before == nullptr || value != before) names.push_back(name);
  }
  forwarded = fmt::format("{}", fmt::join(names, ","));
}

}  // namespace lagline::cli

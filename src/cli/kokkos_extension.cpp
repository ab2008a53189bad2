// Kokkos's part of the command line: --tool, --mpi-regions, --no-kokkos, and doctor's line.

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "cli/extensions.h"
#include "format/kokkos_settings.h"

namespace lagline::cli {
namespace {

/// Why the library is no usable tool. Empty if it is one.
std::string tool_problem_here(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return dlerror();
#define LAGLINE_KOKKOS_NAME(name, ...) "kokkosp_" #name,
  for (const char* hook : {LAGLINE_KOKKOS_HOOKS(LAGLINE_KOKKOS_NAME)}) {
    if (dlsym(library, hook) != nullptr) return {};
  }
#undef LAGLINE_KOKKOS_NAME
  return "it exports no kokkosp_ function";
}

/// Tries the library in a child, since its constructors may print, start threads or crash.
std::string tool_problem(const std::string& path) {
  constexpr unsigned kPatienceS = 60;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return {};
  const pid_t child = fork();
  if (child == 0) {
    const int sink = open("/dev/null", O_RDWR);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(sink, stream);
    alarm(kPatienceS);
    const std::string problem = tool_problem_here(path);
    _exit(write(ends[1], problem.data(), problem.size()) < 0 ? 1 : 0);
  }
  close(ends[1]);
  int status = 0;
  if (child > 0) waitpid(child, &status, 0);
  char text[4096];
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  const ssize_t size = read(ends[0], text, sizeof text);
  close(ends[0]);
  if (size > 0) return {text, static_cast<size_t>(size)};
  return WIFSIGNALED(status) ? fmt::format("loading it ends in {}", strsignal(WTERMSIG(status)))
                             : "";
}

/// Ranks may run in other folders. A bare name is the loader's to find, unless it is a file here.
std::string anchored_tool(const std::string& path) {
  std::error_code ignored;
  const bool is_path =
      path.find('/') != std::string::npos || std::filesystem::exists(path, ignored);
  return is_path ? std::filesystem::absolute(path).lexically_normal().string() : path;
}

void add_tools(const std::string& list, std::vector<std::string>& tools) {
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ';');) {
    if (entry.empty()) continue;
    entry = anchored_tool(entry);
    if (std::ranges::find(tools, entry) == tools.end()) tools.push_back(entry);
  }
}

class KokkosRunExtension : public RunExtension {
 public:
  std::string source() const override { return "kokkos"; }

  std::vector<Argument> arguments() override {
    return {{"--tool", &tool_lists_, "Also run this Kokkos tool; may be repeated", "LIB"},
            {"--mpi-regions", &mpi_regions_, "Show MPI calls to those tools as regions"}};
  }

  void check_off() const override {
    if (tool_lists_.empty() && !mpi_regions_) return;
    throw UsageError("the Kokkos probe hosts the tools; drop --no-kokkos, or --tool");
  }

  /// Only the new variable is set: with both, a script that changed one would make Kokkos abort.
  /// The probe answers for the old one; see probes/kokkos/environment.cpp.
  void prepare(Launch& launch) override {
    std::vector<std::string> tools = {launch.guest.string()};
    for (const std::string& list : tool_lists_) {
      if (list.find_first_not_of(';') == std::string::npos) {
        throw UsageError("--tool: the name is empty; give the path of a Kokkos tool's library");
      }
      add_tools(list, tools);
    }
    for (size_t i = 1; i < tools.size(); ++i) {
      const std::string problem = tool_problem(tools[i]);
      if (problem.empty()) continue;
      throw UnusableFile(fmt::format(
          "cannot load the Kokkos tool {}: {}; correct --tool or drop it", tools[i], problem));
    }
    const size_t given = tools.size();
    for (const char* variable : {format::kToolsVariable, format::kOldToolsVariable}) {
      take_tools_of(variable, launch, tools);
    }
    if (mpi_regions_) check_mpi_regions(launch, tools.size() > 1);

    launch.environment[format::kToolsVariable] = fmt::format("{}", fmt::join(tools, ";"));
    if (given > 1) {
      launch.environment[format::kHostedToolsVariable] =
          fmt::format("{}", fmt::join(tools.begin() + 1, tools.begin() + given, ";"));
    }
    if (mpi_regions_) launch.environment[format::kMpiRegionsVariable] = "1";
  }

 private:
  /// Without Lagline the job would run despite a tool that does not load, and so it does here. The
  /// tool stays listed, since it may load where the job's script has prepared for it.
  static void take_tools_of(const char* variable, Launch& launch, std::vector<std::string>& tools) {
    const auto entry = launch.environment.extract(variable);
    if (entry.empty()) return;
    const size_t known = tools.size();
    add_tools(entry.mapped(), tools);
    for (size_t i = known; i < tools.size(); ++i) {
      const std::string problem = tool_problem(tools[i]);
      if (problem.empty()) continue;
      fmt::print(stderr, "lagline: cannot load the Kokkos tool {}: {}; correct {} or unset it\n",
                 tools[i], problem, variable);
    }
  }

  static void check_mpi_regions(const Launch& launch, bool has_tools) {
    if (!has_tools) throw UsageError("--mpi-regions needs a tool to show them to; add --tool LIB");
    if (std::ranges::find(launch.disabled, "mpi") != launch.disabled.end()) {
      throw UsageError("--mpi-regions needs the MPI probe; drop --no-mpi");
    }
  }

  std::vector<std::string> tool_lists_;
  bool mpi_regions_ = false;
};

class KokkosDoctorExtension : public DoctorExtension {
 public:
  /// The probe needs no Kokkos of its own, so it is available whether or not one is installed.
  std::vector<Diagnosis> diagnose() override {
    std::vector<Diagnosis> lines = {
        {.name = "kokkos",
         .available = true,
         .detail = "Kokkos 3.4 and later, if built with Kokkos_ENABLE_LIBDL (the default)"}};
    std::vector<std::string> tools;
    for (const char* variable : {format::kToolsVariable, format::kOldToolsVariable}) {
      if (const char* list = std::getenv(variable)) add_tools(list, tools);
    }
    for (const std::string& tool : tools) {
      const std::string problem = tool_problem(tool);
      lines.push_back({.name = "kokkos tool",
                       .available = problem.empty(),
                       .detail = problem.empty() ? fmt::format("{} will be hosted", tool)
                                                 : fmt::format("{}: {}", tool, problem),
                       .remedy = problem.empty() ? "" : "correct KOKKOS_TOOLS_LIBS or unset it"});
    }
    return lines;
  }
};

const RegisterExtension<RunExtension, KokkosRunExtension> kKokkosRunExtension;
const RegisterExtension<DoctorExtension, KokkosDoctorExtension> kKokkosDoctorExtension;

}  // namespace
}  // namespace lagline::cli

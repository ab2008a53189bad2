#include "cli/program_file.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

bool is_executable(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

bool is_wrapper(const std::string& word) {
  static constexpr std::string_view kWrappers[] = {
      "mpirun", "mpiexec", "orterun", "prterun", "srun", "jsrun",   "aprun",
      "ibrun",  "taskset", "numactl", "env",     "nice", "timeout", "time"};
  const std::string name = fs::path(word).stem().string();
  return std::find(std::begin(kWrappers), std::end(kWrappers), name) != std::end(kWrappers);
}

/// The loader that a 64-bit ELF file asks for, which is empty if it is static.
std::optional<std::string> loader_of(const fs::path& program) {
  std::ifstream file(program, std::ios::binary);
  Elf64_Ehdr header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (!file.read(reinterpret_cast<char*>(&segment), sizeof segment)) return std::nullopt;
    if (segment.p_type != PT_INTERP) continue;
    char path[256] = {};
    file.seekg(static_cast<std::streamoff>(segment.p_offset)).read(path, sizeof path - 1);
    return path;
  }
  return "";
}

}  // namespace

std::optional<fs::path> find_program(const std::string& word) {
  if (word.find('/') != std::string::npos) {
    return is_executable(word) ? std::optional<fs::path>(word) : std::nullopt;
  }
  const char* variable = std::getenv("PATH");
  std::istringstream folders(std::string(variable != nullptr ? variable : "/bin:/usr/bin") + ":");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path path = fs::path(folder.empty() ? "." : folder) / word;
    if (is_executable(path)) return path;
  }
  return std::nullopt;
}

std::string studied_program(const std::vector<std::string>& command) {
  const auto word = std::find_if(command.begin(), command.end(), [](const std::string& candidate) {
    return !candidate.starts_with('-') && !is_wrapper(candidate) && find_program(candidate);
  });
  return word != command.end() ? *word : command.front();
}

bool uses_musl(const fs::path& program) {
  return loader_of(program).value_or("").find("ld-musl") != std::string::npos;
}

std::optional<std::string> injection_obstacle(const fs::path& program) {
  const std::string name = program.filename().string();
  struct stat status {};
  if (stat(program.c_str(), &status) != 0) return std::nullopt;
  if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
      ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid())) {
    return fmt::format(
        "{} is setuid or setgid, so the loader keeps Lagline out and its calls "
        "are not seen; run a copy without that bit",
        name);
  }
  if (loader_of(program) == "") {
    return fmt::format("{} is linked statically, so its calls are not seen; link it dynamically",
                       name);
  }
  return std::nullopt;
}

}  // namespace lagline::cli

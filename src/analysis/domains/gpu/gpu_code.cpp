#include "analysis/domains/gpu/gpu_code.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "fatbin/occupancy.h"
#include "fatbin/program.h"

namespace lagline::analysis {
namespace {

/// Searching a file takes about a second for each few hundred megabytes. So a larger one is
/// searched only for kernels that were launched through it.
constexpr uint64_t kSmallCodeFileBytes = 64 << 20;

class GpuCodeFinder {
 public:
  GpuCodeFinder(const GpuProfile& profile, bool thorough)
      : profile_(profile), thorough_(thorough) {}

  void find(GpuKernel& kernel) {
    if (kernel.sm == 0) {
      kernel.code_unknown = "the GPU's architecture was not recorded";
      return;
    }
    std::string passed_over;
    for (const std::string& recorded : kernel.launched_through) {
      std::error_code ignored;
      const std::string real = std::filesystem::weakly_canonical(recorded, ignored);
      const auto file = profile_.files.find(profile_.files.contains(recorded) ? recorded : real);
      if (file == profile_.files.end()) continue;
      const bool skipped = !thorough_ && file->second.size_bytes > kSmallCodeFileBytes;
      if (!skipped && find_in(file->first, file->second, kernel)) return;
      if (passed_over.empty() && (skipped || !open(file->first, file->second))) {
        passed_over = file->first + (skipped ? " was not searched" : " is gone or has changed");
      }
    }
    // The same name elsewhere would more likely be another copy than the code that ran.
    if (!passed_over.empty()) {
      kernel.code_unknown = passed_over;
      return;
    }
    for (const auto& [path, file] : profile_.files) {
      if (thorough_ && file.size_bytes <= kSmallCodeFileBytes && find_in(path, file, kernel))
        return;
    }
    kernel.code_unknown = "not in the files that launched it; it may have been made at run time";
  }

 private:
  std::optional<fatbin::Program>& open(const std::string& path, const GpuFile& file) {
    const auto [entry, is_new] = programs_.try_emplace(path);
    struct stat now {};
    if (is_new && stat(path.c_str(), &now) == 0 && S_ISREG(now.st_mode) &&
        static_cast<uint64_t>(now.st_size) == file.size_bytes &&
        now.st_mtime == file.modified_unix_s) {
      entry->second.emplace(std::vector{path},
                            fatbin::SearchSettings{.force_jit = profile_.jit_forced});
    }
    return entry->second;
  }

  bool find_in(const std::string& path, const GpuFile& file, GpuKernel& kernel) {
    std::optional<fatbin::Program>& program = open(path, file);
    const auto found = program ? program->find_kernel(kernel.symbol, kernel.sm) : std::nullopt;
    if (!found) return false;
    std::string arch = to_string(found->image->arch);
    if (found->needs_jit()) arch.replace(0, 2, "compute");
    kernel.code = {path, std::move(arch), found->needs_jit()};
    if (const auto& resources = found->kernel.resources) {
      kernel.registers = kernel.registers.value_or(resources->registers);
      kernel.static_shared_bytes = kernel.static_shared_bytes.value_or(
          resources->shared_bytes - resources->reserved_shared_bytes);
      if (resources->stack_bytes)
        kernel.local_bytes = *resources->stack_bytes + resources->local_bytes;
    }
    return true;
  }

  const GpuProfile& profile_;
  bool thorough_;
  /// Absent for a file that is not as it was.
  std::map<std::string, std::optional<fatbin::Program>> programs_;
};

void find_occupancy(GpuKernel& kernel) {
  if (!kernel.registers) return;
  const fatbin::Launch launch{
      .threads_per_block = kernel.block[0] * kernel.block[1] * kernel.block[2],
      .registers_per_thread = *kernel.registers,
      .shared_bytes = kernel.static_shared_bytes.value_or(0) + kernel.dynamic_shared_bytes};
  if (const auto occupancy = fatbin::theoretical_occupancy(launch, kernel.sm)) {
    kernel.occupancy = occupancy->fraction();
    kernel.occupancy_limit = to_string(occupancy->limit);
  }
}

}  // namespace

void find_gpu_code(GpuProfile& profile, bool thorough) {
  GpuCodeFinder finder(profile, thorough);
  for (GpuKernel& kernel : profile.kernels) {
    finder.find(kernel);
    find_occupancy(kernel);
  }
}

}  // namespace lagline::analysis

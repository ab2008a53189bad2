// `lagline fatbin`: the GPU code in a program and its libraries.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "cli/command.h"
#include "cli/fatbin_listing.h"
#include "fatbin/names.h"

namespace lagline::cli {
namespace {

fatbin::Arch arch_argument(std::string_view option, std::string_view text) {
  if (const std::optional<fatbin::Arch> arch = fatbin::parse_arch(text)) return *arch;
  throw UsageError(fmt::format("{} takes an architecture such as sm_90, not '{}'", option,
                               fatbin::printable(text)));
}

/// No argument can hold a NUL, so this tells an absent option from an empty one.
constexpr std::string_view kOptionAbsent{"\0", 1};

std::optional<unsigned> sm_argument(std::string_view option, const std::string& value) {
  if (value == kOptionAbsent) return std::nullopt;
  return arch_argument(option, value).sm;
}

void print_fatbin_warnings(const FatbinListing& listing) {
  std::fflush(stdout);
  for (const fatbin::MissingLibrary& library : listing.missing) {
    fmt::print(stderr, "lagline: {} not found, needed by {}; add its folder to LD_LIBRARY_PATH\n",
               fatbin::printable(library.name), fatbin::printable(library.needed_by));
  }
  constexpr size_t kMaxShown = 10;
  for (size_t index = 0; index < std::min(kMaxShown, listing.problems.size()); ++index) {
    const fatbin::Error& problem = listing.problems[index];
    fmt::print(stderr, "lagline: {}{}\n", problem.what(),
               problem.offset() ? "; copy or build the file again" : "");
  }
  if (listing.problems.size() > kMaxShown) {
    fmt::print(stderr, "lagline: and {} more; --json lists them\n",
               listing.problems.size() - kMaxShown);
  }
}

class FatbinCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"FILE", &query_.path, "A program, library, object, archive or fatbin", "", true},
        {"--no-deps", &no_dependencies_, "Leave out the libraries that FILE needs"},
        {"--all", &query_.include_all_origins, "Add -rdc leftovers and code kept as plain data"},
        {"--images", &list_images_, "List each image"},
        {"--kernels", &query_.read_kernels, "List each kernel with its resources"},
        {"--runs-on", &runs_on_, "Say whether it runs natively, by JIT or not", "ARCH"},
        {"--extract", &extract_, "Write the cubins and PTX into a folder", "DIR"},
        {"--json", &json_, "Print JSON"},
        {"--kernel", &query_.kernel_filter, "Only kernels whose name contains TEXT", "TEXT"},
        {"--source", &query_.source_filter, "Only images whose source path contains TEXT", "TEXT"},
        {"--arch", &archs_, "Only these architectures, as in sm_80,sm_90a", "LIST"},
        {"--max-arch", &max_arch_, "Only the highest architecture up to ARCH", "ARCH"},
    };
  }

  int execute() override {
    if (extract_.empty()) throw UsageError("--extract takes a folder; give '.' for this one");
    const auto folder = extract_ == kOptionAbsent ? std::nullopt : std::optional(extract_);
    complete_query();
    FatbinListing listing = list_gpu_code(query_);
    if (folder) extract_images(listing, *folder);
    if (json_) {
      print_fatbin_json(listing);
    } else {
      print_text(listing, folder);
    }
    print_fatbin_warnings(listing);
    return listing.problems.empty() ? 0 : 1;
  }

 private:
  void complete_query() {
    query_.follow_dependencies = !no_dependencies_;
    query_.read_kernels |= !query_.kernel_filter.empty();
    query_.max_sm = sm_argument("--max-arch", max_arch_);
    query_.runs_on_sm = sm_argument("--runs-on", runs_on_);
    for (const std::string_view list : archs_) {
      for (size_t start = 0; start <= list.size();) {
        const size_t end = std::min(list.find(',', start), list.size());
        query_.arch_filter.push_back(arch_argument("--arch", list.substr(start, end - start)));
        start = end + 1;
      }
    }
    if (query_.max_sm && !query_.arch_filter.empty()) {
      throw UsageError("--arch and --max-arch exclude each other; give one of them");
    }
    const bool filtered = query_.max_sm || !query_.arch_filter.empty() ||
                          !query_.kernel_filter.empty() || !query_.source_filter.empty();
    if (query_.runs_on_sm && filtered) {
      throw UsageError("--runs-on answers for whole files; leave out the filters");
    }
  }

  void print_text(const FatbinListing& listing, const std::optional<std::string>& folder) const {
    bool printed = false;
    const auto begins = [&](bool wanted) {
      if (wanted && std::exchange(printed, true)) fmt::print("\n");
      return wanted;
    };
    if (begins(list_images_)) print_fatbin_images(listing);
    if (begins(query_.read_kernels)) print_fatbin_kernels(listing);
    if (begins(query_.runs_on_sm.has_value())) print_fatbin_verdict(listing);
    if (begins(folder.has_value())) print_fatbin_extraction(listing, *folder);
    if (!printed) print_fatbin_sizes(listing);
  }

  FatbinQuery query_;
  bool no_dependencies_ = false;
  bool list_images_ = false;
  bool json_ = false;
  std::vector<std::string> archs_;
  std::string max_arch_{kOptionAbsent};
  std::string runs_on_{kOptionAbsent};
  std::string extract_{kOptionAbsent};
};

const RegisterCommand<FatbinCommand> fatbin_command(
    "fatbin", "Show the GPU code in a program and its libraries",
    "Examples:\n"
    "  lagline fatbin ./solver\n"
    "  lagline fatbin ./solver --runs-on sm_90\n"
    "  lagline fatbin ./solver --kernel gemm --arch sm_90 --extract cubins");

}  // namespace
}  // namespace lagline::cli

// The listing for a terminal. Names come last on their line, and are never cut.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/fatbin_listing.h"
#include "fatbin/names.h"

namespace lagline::cli {
namespace {

using fatbin::printable;

std::string code_size_text(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGTPE";
  for (; value >= 999.95; ++unit) value /= 1000;
  return fmt::format("{:.1f} {}B", value, *unit);
}

std::string counted_noun(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string_view image_kind_text(const fatbin::Image& image) {
  return image.kind == fatbin::Kind::kElf ? "cubin" : to_string(image.kind);
}

std::string image_source_text(const fatbin::Image& image) {
  const char* separator = image.member.empty() || image.identifier.empty() ? "" : ": ";
  return printable(fmt::format("{}{}{}", image.member, separator, image.identifier));
}

/// Prints a paragraph for each file that has images, or says why there is none.
template <class PrintFile>
void for_each_gpu_file(const FatbinListing& listing, PrintFile print_file) {
  const char* separator = "";
  bool any_code = false;
  for (const ListedFile& file : listing.files) {
    any_code |= !file.binary.containers().empty();
    if (file.images.empty()) continue;
    fmt::print("{}{}\n", separator, printable(file.binary.path()));
    print_file(file);
    separator = "\n";
  }
  if (*separator != '\0') return;
  const size_t libraries = listing.files.size() - 1;
  fmt::print("No GPU code {}in {}{}.\n",
             any_code                   ? "passes the filters "
             : listing.problems.empty() ? ""
                                        : "could be read ",
             printable(listing.query.path),
             libraries == 0 ? "" : " or its " + counted_noun(libraries, "library", "libraries"));
}

struct ArchTotals {
  size_t cubins = 0;
  size_t ptx = 0;
  size_t lto = 0;
  size_t unknown = 0;
  uint64_t stored_bytes = 0;
  uint64_t bytes = 0;

  void add(const fatbin::Image& image) {
    ++(image.kind == fatbin::Kind::kLto   ? lto
       : !fatbin::is_readable(image)      ? unknown
       : image.kind == fatbin::Kind::kElf ? cubins
                                          : ptx);
    stored_bytes += image.stored.size();
    bytes += image.bytes;
  }
};

void print_size_table(const ListedFile& file) {
  std::map<fatbin::Arch, ArchTotals> by_arch;
  ArchTotals all;
  for (const ListedImage& listed : file.images) {
    by_arch[listed.image->arch].add(*listed.image);
    all.add(*listed.image);
  }
  const auto print_row = [&](auto arch, auto cubins, auto ptx, auto lto, auto unknown, auto stored,
                             auto unpacked) {
    fmt::print("  {:<8}{:>8}{:>8}", arch, cubins, ptx);
    if (all.lto != 0) fmt::print("{:>8}", lto);
    if (all.unknown != 0) fmt::print("{:>9}", unknown);
    fmt::print("{:>12}{:>12}\n", stored, unpacked);
  };
  const auto print_totals = [&](const std::string& arch, const ArchTotals& totals) {
    print_row(arch, totals.cubins, totals.ptx, totals.lto, totals.unknown,
              code_size_text(totals.stored_bytes), code_size_text(totals.bytes));
  };
  print_row("arch", "cubins", "PTX", "LTO", "unknown", "in file", "unpacked");
  for (const auto& [arch, totals] : by_arch) print_totals(to_string(arch), totals);
  if (by_arch.size() > 1) print_totals("total", all);
  if (file.prelinked_bytes != 0) {
    fmt::print("  and {} of -rdc code from before the device link\n",
               code_size_text(file.prelinked_bytes));
  }
}

void print_kernel_row(const ListedKernel& kernel) {
  const std::string name = printable(kernel.name);
  if (!kernel.resources)
    return fmt::print("  {:>6}{:>8}{:>8}{:>8}  {}\n", "-", "-", "-", "-", name);
  const fatbin::Resources& used = *kernel.resources;
  fmt::print("  {:>6}{:>8}{:>8}{:>8}  {}\n", used.registers, used.shared_bytes, used.constant_bytes,
             used.stack_bytes ? std::to_string(*used.stack_bytes) : "unknown", name);
}

void print_kernel_table(const ListedFile& file) {
  fmt::print("  {:>6}{:>8}{:>8}{:>8}  {}\n", "regs", "shared", "const", "stack", "kernel");
  size_t without_kernels = 0;
  for (const ListedImage& listed : file.images) {
    if (listed.kernels && listed.kernels->empty()) {
      ++without_kernels;
      continue;
    }
    const fatbin::Image& image = *listed.image;
    const std::string source = image_source_text(image);
    fmt::print("  {} {} {}{}", to_string(image.arch), image_kind_text(image), listed.number,
               source.empty() ? "" : ", " + source);
    if (!listed.kernels) {
      fmt::print(": cannot be read\n");
      continue;
    }
    const std::optional<fatbin::Resources>& first = listed.kernels->front().resources;
    fmt::print("{}\n", first && !first->linked ? " (the device link adds shared and stack)" : "");
    for (const ListedKernel& kernel : *listed.kernels) print_kernel_row(kernel);
  }
  if (without_kernels != 0) {
    fmt::print("  {} without kernels\n", counted_noun(without_kernels, "image", "images"));
  }
}

std::string_view verdict_text(fatbin::Verdict verdict) {
  constexpr std::string_view kTexts[] = {"no kernels", "natively", "by JIT", "partly",
                                         "not at all"};
  return kTexts[static_cast<int>(verdict)];
}

void print_verdict_advice(const FatbinListing& listing, unsigned sm) {
  const fatbin::Verdict verdict = listing.verdict();
  if (verdict == fatbin::Verdict::kPartly) {
    fmt::print(
        "\nA launch from a container without code fails. That is harmless in a library\n"
        "that picks among kernels for each GPU, as cuBLAS and cuFFT do.\n");
  }
  if (verdict == fatbin::Verdict::kJit) {
    fmt::print("\nThe driver compiles PTX as it loads it, and must be as new as the toolkit.\n");
  }
  if (verdict > fatbin::Verdict::kNative) {
    fmt::print("{}For native code, build with -gencode arch=compute_{},code=sm_{}.\n",
               verdict == fatbin::Verdict::kNotAtAll ? "\n" : "", sm, sm);
  }
}

}  // namespace

void print_fatbin_sizes(const FatbinListing& listing) {
  for_each_gpu_file(listing, print_size_table);
  if (listing.query.include_all_origins) return;
  fmt::print("\n--kernels lists resources; --all adds code outside nvcc's usual section.\n");
}

void print_fatbin_images(const FatbinListing& listing) {
  for_each_gpu_file(listing, [](const ListedFile& file) {
    constexpr std::string_view kRow = "  {:<8}{:>6}  {:<8}{:<8}{:>10}{:>10}{}\n";
    fmt::print(kRow, "kind", "number", "arch", "packing", "in file", "unpacked", "  source");
    for (const ListedImage& listed : file.images) {
      const fatbin::Image& image = *listed.image;
      const std::string source = image_source_text(image);
      fmt::print(kRow, image_kind_text(image), listed.number, to_string(image.arch),
                 to_string(image.compression), code_size_text(image.stored.size()),
                 code_size_text(image.bytes), source.empty() ? "" : "  " + source);
    }
  });
}

void print_fatbin_kernels(const FatbinListing& listing) {
  for_each_gpu_file(listing, print_kernel_table);
}

void print_fatbin_verdict(const FatbinListing& listing) {
  const unsigned sm = listing.query.runs_on_sm.value_or(0);
  const bool complete = listing.missing.empty() && listing.problems.empty();
  const char* caveat = complete ? "" : ", going by what could be read";
  if (listing.verdict() == fatbin::Verdict::kNoKernels) {
    return fmt::print("No kernels to run on sm_{}{}.\n", sm, caveat);
  }
  fmt::print("Runs on sm_{}: {}{}\n", sm, verdict_text(listing.verdict()), caveat);
  const fatbin::Verdict own = listing.files.front().compatibility.verdict();
  if (own != listing.verdict() && own != fatbin::Verdict::kNoKernels) {
    fmt::print("That is due to its libraries: its own kernels run {}.\n", verdict_text(own));
  }
  fmt::print("\n");
  constexpr std::string_view kRow = "  {:<10}{:>8}{:>6}{:>9}  {}\n";
  fmt::print(kRow, "runs", "native", "JIT", "no code", "containers in");
  for (const ListedFile& file : listing.files) {
    const fatbin::Compatibility& counts = file.compatibility;
    if (counts.verdict() == fatbin::Verdict::kNoKernels) continue;
    fmt::print(kRow, verdict_text(counts.verdict()), counts.native, counts.jit, counts.unusable,
               printable(file.binary.path()));
  }
  print_verdict_advice(listing, sm);
}

void print_fatbin_extraction(const FatbinListing& listing, const std::string& folder) {
  size_t written = 0;
  size_t skipped = 0;
  for (const ListedFile& file : listing.files) {
    for (const ListedImage& listed : file.images)
      ++(listed.extracted_to.empty() ? skipped : written);
  }
  fmt::print("Wrote {} to {}\n", counted_noun(written, "file", "files"), printable(folder));
  if (skipped == 0) return;
  fmt::print("Left out {}: LTO code, damaged or of an unknown format.\n",
             counted_noun(skipped, "image", "images"));
}

}  // namespace lagline::cli

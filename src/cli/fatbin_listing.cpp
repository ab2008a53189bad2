#include "cli/fatbin_listing.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <thread>

#include "fatbin/names.h"

namespace lagline::cli {
namespace {

template <class Filter, class Match>
bool passes_filter(const Filter& filter, Match match) {
  return filter.empty() || std::any_of(filter.begin(), filter.end(), match);
}

bool passes_arch_filter(const fatbin::Image& image, const FatbinQuery& query) {
  return passes_filter(query.arch_filter, [&](fatbin::Arch arch) {
    return arch.variant == fatbin::Arch::Variant::kBaseline ? arch.sm == image.arch.sm
                                                            : arch == image.arch;
  });
}

bool passes_source_filter(const fatbin::Image& image, const FatbinQuery& query) {
  return passes_filter(query.source_filter, [&](const std::string& text) {
    return image.identifier.find(text) != std::string_view::npos;
  });
}

/// For each kind of image, a container's highest architecture up to the cap.
std::map<fatbin::Kind, fatbin::Arch> highest_up_to(const fatbin::Container& container,
                                                   unsigned max_sm) {
  std::map<fatbin::Kind, fatbin::Arch> highest;
  for (const fatbin::Image& image : container.images) {
    if (image.arch.sm <= max_sm) highest[image.kind] = std::max(highest[image.kind], image.arch);
  }
  return highest;
}

void select_images(ListedFile& file, const FatbinQuery& query) {
  std::map<fatbin::Kind, size_t> numbers;
  size_t container_number = 0;
  for (const fatbin::Container& container : file.binary.containers()) {
    if (container.origin == fatbin::Origin::kPrelinked && !query.include_all_origins) {
      for (const auto& image : container.images) file.prelinked_bytes += image.stored.size();
      continue;
    }
    ++container_number;
    std::map<fatbin::Kind, fatbin::Arch> highest;
    if (query.max_sm) highest = highest_up_to(container, *query.max_sm);
    for (const fatbin::Image& image : container.images) {
      const size_t number = ++numbers[image.kind];
      if (query.max_sm && highest[image.kind] != image.arch) continue;
      if (!passes_arch_filter(image, query) || !passes_source_filter(image, query)) continue;
      file.images.push_back({&image, container.origin, number, container_number});
    }
  }
}

void read_image_kernels(const fatbin::Binary& binary, const FatbinQuery& query,
                        ListedImage& listed) {
  if (!fatbin::is_readable(*listed.image)) return;
  try {
    std::vector<ListedKernel> kernels;
    for (fatbin::Kernel& kernel : binary.kernels(*listed.image)) {
      std::string name = fatbin::demangle(kernel.symbol);
      const bool wanted = passes_filter(query.kernel_filter, [&](const std::string& text) {
        return name.find(text) != std::string::npos ||
               kernel.symbol.find(text) != std::string::npos;
      });
      if (wanted) kernels.push_back({std::move(kernel), std::move(name)});
    }
    listed.kernels = std::move(kernels);
  } catch (const fatbin::Error& error) {
    listed.problem = error;
  }
}

void read_file_kernels(ListedFile& file, const FatbinQuery& query) {
  // Each thread holds one unpacked image, and this may be a shared login node.
  constexpr size_t kMaxThreads = 8;
  const size_t threads =
      std::min({kMaxThreads, size_t{std::thread::hardware_concurrency()}, file.images.size()});
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < file.images.size(); index = next++) {
      read_image_kernels(file.binary, query, file.images[index]);
    }
  };
  std::vector<std::future<void>> helpers;
  // Where no thread can be started, `async` defers the work to `get`.
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

void add_listed_file(FatbinListing& listing, const std::string& path) {
  const FatbinQuery& query = listing.query;
  const bool everywhere = query.include_all_origins || query.runs_on_sm;
  ListedFile& file = listing.files.emplace_back(ListedFile{fatbin::Binary::open(
      path, everywhere ? fatbin::Scope::kEverywhere : fatbin::Scope::kSections)});
  for (const fatbin::Error& problem : file.binary.problems()) listing.problems.push_back(problem);
  select_images(file, query);
  if (query.runs_on_sm) file.compatibility = fatbin::compatibility(file.binary, *query.runs_on_sm);
  if (!query.read_kernels) return;

  read_file_kernels(file, query);
  for (const ListedImage& listed : file.images) {
    if (listed.problem) listing.problems.push_back(*listed.problem);
  }
  if (query.kernel_filter.empty()) return;
  std::erase_if(file.images, [](const ListedImage& listed) {
    return !listed.kernels || listed.kernels->empty();
  });
}

}  // namespace

fatbin::Verdict FatbinListing::verdict() const {
  fatbin::Verdict worst = fatbin::Verdict::kNoKernels;
  for (const ListedFile& file : files) worst = std::max(worst, file.compatibility.verdict());
  return worst;
}

FatbinListing list_gpu_code(const FatbinQuery& query) {
  FatbinListing listing{query};
  add_listed_file(listing, query.path);
  if (!query.follow_dependencies) return listing;

  fatbin::Dependencies dependencies = fatbin::find_dependencies(query.path);
  listing.missing = std::move(dependencies.missing);
  for (const std::string& library : dependencies.libraries) {
    try {
      add_listed_file(listing, library);
    } catch (const fatbin::Error& error) {
      listing.problems.push_back(error);
    }
  }
  for (const fatbin::Error& problem : dependencies.problems) {
    const auto is_same = [&](const fatbin::Error& known) {
      return std::string_view(known.what()) == problem.what();
    };
    if (std::none_of(listing.problems.begin(), listing.problems.end(), is_same)) {
      listing.problems.push_back(problem);
    }
  }
  return listing;
}

}  // namespace lagline::cli

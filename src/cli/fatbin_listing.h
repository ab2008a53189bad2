// What `lagline fatbin` found, after its filters: the input of its three kinds of output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fatbin/binary.h"
#include "fatbin/compatibility.h"
#include "fatbin/dependencies.h"

namespace lagline::cli {

struct FatbinQuery {
  std::string path;
  bool follow_dependencies = true;
  bool include_all_origins = false;
  bool read_kernels = false;
  /// Each filter passes whatever matches one of its entries, and everything if it has none.
  std::vector<std::string> kernel_filter;
  std::vector<std::string> source_filter;
  std::vector<fatbin::Arch> arch_filter;
  std::optional<unsigned> max_sm;
  std::optional<unsigned> runs_on_sm;
};

struct ListedKernel : fatbin::Kernel {
  std::string name;
};

struct ListedImage {
  const fatbin::Image* image = nullptr;
  fatbin::Origin origin = fatbin::Origin::kRegistered;
  /// From 1, among the file's images of this kind. Filters do not change it.
  size_t number = 0;
  /// From 1.
  size_t container = 0;
  /// Nothing if they were not asked for or cannot be read.
  std::optional<std::vector<ListedKernel>> kernels;
  std::optional<fatbin::Error> problem;
  std::string extracted_to;
};

struct ListedFile {
  fatbin::Binary binary;
  std::vector<ListedImage> images;
  /// Of the prelinked code that was left out.
  uint64_t prelinked_bytes = 0;
  fatbin::Compatibility compatibility;
};

struct FatbinListing {
  FatbinQuery query;
  /// The file itself, then its libraries in load order.
  std::vector<ListedFile> files;
  std::vector<fatbin::MissingLibrary> missing;
  std::vector<fatbin::Error> problems;

  /// The worst of the files' verdicts.
  fatbin::Verdict verdict() const;
};

/// Throws if the file itself cannot be opened.
FatbinListing list_gpu_code(const FatbinQuery& query);

/// Writes each listed cubin and PTX into `folder`, and notes where.
void extract_images(FatbinListing& listing, const std::string& folder);

void print_fatbin_json(const FatbinListing& listing);

void print_fatbin_sizes(const FatbinListing& listing);
void print_fatbin_images(const FatbinListing& listing);
void print_fatbin_kernels(const FatbinListing& listing);
void print_fatbin_verdict(const FatbinListing& listing);
void print_fatbin_extraction(const FatbinListing& listing, const std::string& folder);

}  // namespace lagline::cli

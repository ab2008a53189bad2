// The listing as JSON, an image or a kernel to a line. Names are written as in the text.
#include "cli/fatbin_listing.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

using fatbin::printable;
using views::Fields;
using views::kBytes, views::kCount, views::kFlag, views::kId, views::kName, views::kWord;
using views::unless_empty;

void describe_kernel(const ListedKernel& kernel, Fields& row) {
  const fatbin::Resources used = kernel.resources.value_or(fatbin::Resources{});
  const auto figure = [&](views::Value value) {
    return known_if(kernel.resources.has_value(), value);
  };
  row.add("name", kName, printable(kernel.name), "Demangled");
  row.add("symbol", kName, printable(kernel.symbol), "As in the file");
  row.add("registers", kCount, figure(used.registers), "For each thread");
  row.add("shared_bytes", kBytes, figure(used.shared_bytes), "For each block");
  row.add("reserved_shared_bytes", kBytes, figure(used.reserved_shared_bytes), "The driver's");
  row.add("constant_bytes", kBytes, figure(used.constant_bytes), "Of constant memory");
  row.add("stack_bytes", kBytes, figure(used.stack_bytes), "For each thread");
  row.add("local_bytes", kBytes, figure(used.local_bytes), "For each thread");
  row.add("linked", kFlag, kernel.resources && used.linked, "Whether the figures are final");
}

void describe_image(const ListedImage& listed, bool with_kernels, Fields& row) {
  const fatbin::Image& image = *listed.image;
  row.add("kind", kWord, to_string(image.kind), "Of code");
  row.add("arch", kWord, to_string(image.arch), "What it was compiled for");
  row.add("bytes", kBytes, image.bytes, "Unpacked");
  row.add("compression", kWord, to_string(image.compression), "How it is packed");
  row.add("stored_bytes", kBytes, image.stored.size(), "Packed");
  row.add("offset", kId, image.offset, "In the file");
  row.add("container", kId, listed.container, "From 1");
  row.add("origin", kWord, to_string(listed.origin), "How it came into the file");
  row.add("identifier", kName, unless_empty(printable(image.identifier)), "Its source");
  row.add("member", kName, unless_empty(printable(image.member)), "Of an archive");
  row.add("extracted_to", kName, printable(listed.extracted_to), "Where it was written",
          {.absent = listed.extracted_to.empty()});
  if (!with_kernels) return;
  const std::vector<ListedKernel> none;
  row.add("readable", kFlag, listed.kernels.has_value(), "Whether its kernels can be listed");
  row.list("kernels", "Its kernels", {listed.kernels ? *listed.kernels : none, describe_kernel});
}

void describe_file(const ListedFile& file, const FatbinQuery& query, Fields& row) {
  const auto describe_counts = [&counts = file.compatibility](Fields& part) {
    part.add("verdict", kWord, to_string(counts.verdict()), "The worst of its containers'");
    part.add("native", kCount, counts.native, "Containers that run as they are");
    part.add("jit", kCount, counts.jit, "Those that the driver must compile");
    part.add("unusable", kCount, counts.unusable, "Those that do not run");
  };
  row.add("path", kName, printable(file.binary.path()), "The file");
  row.object("runs_on", "With --runs-on", describe_counts, {.absent = !query.runs_on_sm});
  const views::Table images(file.images, [&](const ListedImage& image, Fields& each) {
    describe_image(image, query.read_kernels, each);
  });
  row.list("images", "Its GPU code", images);
}

void describe_missing(const fatbin::MissingLibrary& library, Fields& row) {
  row.add("name", kName, printable(library.name), "The library");
  row.add("needed_by", kName, printable(library.needed_by), "The file that names it");
}

void describe_listing(const FatbinListing& listing, Fields& report) {
  const views::Table files(listing.files, [&](const ListedFile& file, Fields& row) {
    describe_file(file, listing.query, row);
  });
  report.list("files", "The file, then its libraries in load order", files);
  if (const std::optional<unsigned> sm = listing.query.runs_on_sm) {
    report.object("runs_on", "With --runs-on", [&](Fields& row) {
      row.add("arch", kWord, "sm_" + std::to_string(*sm), "The GPU");
      row.add("verdict", kWord, to_string(listing.verdict()), "The worst of the files'");
    });
  }
  report.list("missing", "Libraries that were not found", {listing.missing, describe_missing});
  std::vector<std::string_view> problems;
  problems.reserve(listing.problems.size());
  for (const fatbin::Error& problem : listing.problems) problems.emplace_back(problem.what());
  report.add("problems", kName, problems, "Damage");
}

}  // namespace

void print_fatbin_json(const FatbinListing& listing) {
  views::write_json_of([&](Fields& report) { describe_listing(listing, report); }, stdout,
                       {.line_depth = 3});
}

}  // namespace lagline::cli

// Streams the listing as JSON, an image or a kernel to a line. A tree of a large library's
// kernels would take longer to build than the library takes to read.
#include <fmt/format.h>

#include "cli/fatbin_listing.h"
#include "fatbin/names.h"

namespace lagline::cli {
namespace {

std::string json_text(std::string_view text) {
  std::string quoted = fatbin::printable(text);
  for (size_t at = quoted.size(); at-- > 0;) {
    if (quoted[at] == '"' || quoted[at] == '\\') quoted.insert(at, 1, '\\');
  }
  return '"' + quoted + '"';
}

std::string json_text_or_null(std::string_view text) {
  return text.empty() ? "null" : json_text(text);
}

template <class Items, class PrintItem>
void print_json_array(const Items& items, const char* indent, PrintItem print_item) {
  const char* separator = "[";
  for (const auto& item : items) {
    fmt::print("{}\n{}", separator, indent);
    print_item(item);
    separator = ",";
  }
  fmt::print("{}]", items.empty() ? "[" : "");
}

void print_kernel_json(const ListedKernel& kernel) {
  const fatbin::Resources resources = kernel.resources.value_or(fatbin::Resources{});
  const auto figure = [&](std::optional<uint64_t> value) {
    return kernel.resources && value ? std::to_string(*value) : "null";
  };
  fmt::print(R"({{"name": {}, "symbol": {}, "registers": {}, "shared_bytes": {}, )"
             R"("reserved_shared_bytes": {}, "constant_bytes": {}, "stack_bytes": {}, )"
             R"("local_bytes": {}, "linked": {}}})",
             json_text(kernel.name), json_text(kernel.symbol), figure(resources.registers),
             figure(resources.shared_bytes), figure(resources.reserved_shared_bytes),
             figure(resources.constant_bytes), figure(resources.stack_bytes),
             figure(resources.local_bytes), kernel.resources && resources.linked);
}

void print_image_json(const ListedImage& listed, bool with_kernels) {
  const fatbin::Image& image = *listed.image;
  fmt::print(R"({{"kind": "{}", "arch": "{}", "bytes": {}, "compression": "{}", )"
             R"("stored_bytes": {}, "offset": {}, "container": {}, "origin": "{}", )"
             R"("identifier": {}, "member": {})",
             to_string(image.kind), to_string(image.arch), image.bytes,
             to_string(image.compression), image.stored.size(), image.offset, listed.container,
             to_string(listed.origin), json_text_or_null(image.identifier),
             json_text_or_null(image.member));
  if (!listed.extracted_to.empty()) {
    fmt::print(R"(, "extracted_to": {})", json_text(listed.extracted_to));
  }
  if (with_kernels) {
    fmt::print(R"(, "readable": {}, "kernels": )", listed.kernels.has_value());
    const std::vector<ListedKernel> none;
    print_json_array(listed.kernels ? *listed.kernels : none, "      ", print_kernel_json);
  }
  fmt::print("}}");
}

void print_file_json(const ListedFile& file, const FatbinQuery& query) {
  fmt::print(R"({{"path": {}, )", json_text(file.binary.path()));
  if (query.runs_on_sm) {
    const fatbin::Compatibility& counts = file.compatibility;
    fmt::print(R"("runs_on": {{"verdict": "{}", "native": {}, "jit": {}, "unusable": {}}}, )",
               to_string(counts.verdict()), counts.native, counts.jit, counts.unusable);
  }
  fmt::print(R"("images": )");
  print_json_array(file.images, "    ",
                   [&](const ListedImage& image) { print_image_json(image, query.read_kernels); });
  fmt::print("}}");
}

}  // namespace

void print_fatbin_json(const FatbinListing& listing) {
  fmt::print(R"({{"files": )");
  print_json_array(listing.files, "  ",
                   [&](const ListedFile& file) { print_file_json(file, listing.query); });
  if (const std::optional<unsigned> sm = listing.query.runs_on_sm) {
    fmt::print(",\n \"runs_on\": {{\"arch\": \"sm_{}\", \"verdict\": \"{}\"}}", *sm,
               to_string(listing.verdict()));
  }
  fmt::print(",\n \"missing\": ");
  print_json_array(listing.missing, "  ", [](const fatbin::MissingLibrary& library) {
    fmt::print(R"({{"name": {}, "needed_by": {}}})", json_text(library.name),
               json_text(library.needed_by));
  });
  fmt::print(",\n \"problems\": ");
  print_json_array(listing.problems, "  ", [](const fatbin::Error& problem) {
    fmt::print("{}", json_text(problem.what()));
  });
  fmt::print("}}\n");
}

}  // namespace lagline::cli

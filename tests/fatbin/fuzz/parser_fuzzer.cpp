// Feeds bytes to every parser of the library. Only Error may come out, and nothing may crash.
#include <cstdlib>

#include "fatbin/compatibility.h"
#include "fatbin/detail/loader_data.h"
#include "fatbin/detail/region.h"
#include "fatbin/names.h"

namespace lagline::fatbin {
namespace {

void exercise_image(const Binary& binary, const Image& image) {
  try {
    binary.symbols(image);
    for (const Kernel& kernel : binary.kernels(image)) {
      const std::string name = printable(demangle(kernel.symbol));
      if (printable(name) != name) std::abort();
    }
  } catch (const Error& error) {
    if (error.offset() != image.offset) std::abort();
  }
}

void exercise_binary(std::string_view bytes) {
  try {
    const Binary binary = Binary::from_memory(bytes, "input", Scope::kEverywhere);
    for (const Container& container : binary.containers()) {
      for (const Image& image : container.images) exercise_image(binary, image);
    }
    compatibility(binary, 90);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("input")) std::abort();
  }
}

void exercise_loader_data(std::string_view bytes) {
  detail::read_loader_cache(bytes);
  try {
    detail::read_dynamic_info(bytes);
  } catch (const detail::Damage& damage) {
    if (damage.offset > bytes.size()) std::abort();
  }
}

}  // namespace
}  // namespace lagline::fatbin

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  lagline::fatbin::exercise_binary(bytes);
  lagline::fatbin::exercise_loader_data(bytes);
  return 0;
}

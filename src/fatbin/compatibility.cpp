#include "fatbin/compatibility.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace lagline::fatbin {
namespace {

/// The kernels of the container's cheapest image, or nothing if none can be read.
std::optional<std::vector<std::string>> container_symbols(const Binary& binary,
                                                          const Container& container) {
  const Image* cheapest = nullptr;
  const auto cost = [](const Image& image) { return std::pair(image.kind, image.bytes); };
  for (const Image& image : container.images) {
    if (is_readable(image) && (cheapest == nullptr || cost(image) < cost(*cheapest))) {
      cheapest = &image;
    }
  }
  if (cheapest == nullptr) return std::nullopt;
  try {
    return binary.symbols(*cheapest);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Code with kernels is seldom this small, and code without them seldom larger.
bool may_lack_kernels(const Container& container) {
  constexpr uint64_t kSmallImageBytes = 64 << 10;
  return std::any_of(container.images.begin(), container.images.end(),
                     [](const Image& image) { return image.bytes <= kSmallImageBytes; });
}

bool is_only_lto(const Container& container) {
  return std::all_of(container.images.begin(), container.images.end(),
                     [](const Image& image) { return image.kind == Kind::kLto; });
}

/// When linked code does not fit the GPU, the driver links the prelinked code again.
class Relinker {
 public:
  Relinker(const Binary& binary, unsigned sm) : binary_(binary), sm_(sm) {}

  bool can_rebuild(const Container& linked) {
    if (linked.origin != Origin::kRegistered || usable_symbols().empty()) return false;
    const auto symbols = container_symbols(binary_, linked);
    const auto is_in = [](const std::unordered_set<std::string>& set) {
      return [&set](const std::string& symbol) { return set.contains(symbol); };
    };
    return symbols && std::any_of(symbols->begin(), symbols->end(), is_in(usable_)) &&
           std::none_of(symbols->begin(), symbols->end(), is_in(unusable_));
  }

 private:
  const std::unordered_set<std::string>& usable_symbols() {
    if (std::exchange(is_read_, true)) return usable_;
    for (const Container& container : binary_.containers()) {
      if (container.origin != Origin::kPrelinked) continue;
      if (const auto symbols = container_symbols(binary_, container)) {
        (best_image(container, sm_) ? usable_ : unusable_).insert(symbols->begin(), symbols->end());
      }
    }
    // A template may have been compiled in several objects; one usable copy is enough.
    std::erase_if(unusable_, [&](const std::string& symbol) { return usable_.contains(symbol); });
    return usable_;
  }

  const Binary& binary_;
  unsigned sm_;
  bool is_read_ = false;
  std::unordered_set<std::string> usable_;
  std::unordered_set<std::string> unusable_;
};

}  // namespace

Verdict Compatibility::verdict() const {
  if (unusable != 0) return native + jit != 0 ? Verdict::kPartly : Verdict::kNotAtAll;
  if (jit != 0) return Verdict::kJit;
  return native != 0 ? Verdict::kNative : Verdict::kNoKernels;
}

Compatibility compatibility(const Binary& binary, unsigned sm) {
  Compatibility counts;
  Relinker relinker(binary, sm);
  for (const Container& container : binary.containers()) {
    // LTO code is input for a linker, never for the driver.
    if (container.origin == Origin::kPrelinked || is_only_lto(container)) continue;
    if (may_lack_kernels(container)) {
      const auto symbols = container_symbols(binary, container);
      if (symbols && symbols->empty()) continue;
    }
    if (const Image* image = best_image(container, sm)) {
      ++(image->kind == Kind::kElf ? counts.native : counts.jit);
    } else {
      ++(relinker.can_rebuild(container) ? counts.jit : counts.unusable);
    }
  }
  return counts;
}

std::string_view to_string(Verdict verdict) {
  constexpr std::string_view kNames[] = {"no-kernels", "native", "jit", "partly", "no"};
  return kNames[static_cast<int>(verdict)];
}

}  // namespace lagline::fatbin

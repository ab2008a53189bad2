#include "fatbin/binary.h"

#include <atomic>
#include <map>
#include <mutex>

#include "fatbin/detail/codec.h"
#include "fatbin/detail/container.h"
#include "fatbin/detail/cubin.h"
#include "fatbin/detail/indexer.h"
#include "fatbin/detail/ptx.h"

namespace lagline::fatbin {
namespace {

/// `__fatBinC_Wrapper_t` of the toolkit's fatbinary_section.h.
struct RegistrationWrapper {
  static constexpr uint32_t kMagic = 0x466243b1;
  static constexpr uint32_t kLinkedVersion = 2;

  uint32_t magic;
  uint32_t version;
  const void* container;
  /// After a device link: the containers that went into it, up to a null.
  const void* const* prelinked;
};

/// Offsets inside an unpacked image mean nothing in the file, so the image's own is given.
template <class Work>
auto blaming_image(const std::string& path, const Image& image, Work work) {
  try {
    return work();
  } catch (const detail::Damage& damage) {
    throw Error(detail::with_member(path, image.member), image.offset,
                to_string(image.arch) + " image: " + damage.what());
  }
}

}  // namespace

struct Binary::State {
  detail::Index index;
  std::mutex kept_mutex;
  std::map<const Image*, Code> kept;
  std::atomic<size_t> unpack_count = 0;
};

Binary::Binary(const std::string& path) : state_(std::make_unique<State>()) {
  state_->index.path = path;
}
Binary::Binary(Binary&&) noexcept = default;
Binary& Binary::operator=(Binary&&) noexcept = default;
Binary::~Binary() = default;

Binary Binary::open(const std::string& path, Scope scope) {
  Binary binary(path);
  detail::index_file(binary.state_->index, scope);
  return binary;
}

Binary Binary::from_memory(std::string_view bytes, const std::string& name, Scope scope) {
  Binary binary(name);
  detail::index_memory(binary.state_->index, bytes, scope);
  return binary;
}

Binary Binary::from_registration(const void* fatbin, const std::string& name) {
  Binary binary(name);
  const auto add = [&](const void* container, Origin origin) {
    const std::string_view bytes = detail::container_in_memory(container);
    if (bytes.empty()) throw Error(name, 0, "neither a fatbin nor its registration wrapper");
    detail::index_containers(binary.state_->index, bytes, origin);
  };
  const auto* wrapper = static_cast<const RegistrationWrapper*>(fatbin);
  if (fatbin == nullptr || detail::load<uint32_t>(fatbin) != RegistrationWrapper::kMagic) {
    add(fatbin, Origin::kRegistered);
    return binary;
  }
  add(wrapper->container, Origin::kRegistered);
  if (wrapper->version == RegistrationWrapper::kLinkedVersion && wrapper->prelinked != nullptr) {
    for (auto* next = wrapper->prelinked; *next != nullptr; ++next) add(*next, Origin::kPrelinked);
  }
  return binary;
}

const std::string& Binary::path() const { return state_->index.path; }
const std::vector<Container>& Binary::containers() const { return state_->index.containers; }
const std::vector<Error>& Binary::problems() const { return state_->index.problems; }
size_t Binary::unpack_count() const { return state_->unpack_count; }

std::string_view Binary::code(const Image& image) const {
  Code code = unpack(image);
  const std::lock_guard lock(state_->kept_mutex);
  return state_->kept.try_emplace(&image, std::move(code)).first->second.bytes;
}

Code Binary::unpack(const Image& image) const {
  {
    const std::lock_guard lock(state_->kept_mutex);
    const auto kept = state_->kept.find(&image);
    if (kept != state_->kept.end()) return kept->second;
  }
  Code code = blaming_image(path(), image, [&] { return detail::decode(image); });
  if (image.kind == Kind::kPtx) code.bytes = code.bytes.substr(0, code.bytes.find('\0'));
  ++state_->unpack_count;
  return code;
}

std::vector<Kernel> Binary::kernels(const Image& image) const {
  const Code code = unpack(image);
  return blaming_image(path(), image, [&] {
    return image.kind == Kind::kPtx ? detail::ptx_kernels(code.bytes)
                                    : detail::cubin_kernels(code.bytes);
  });
}

std::vector<std::string> Binary::symbols(const Image& image) const {
  for (uint64_t size = 16 << 10; image.kind == Kind::kElf; size *= 8) {
    const Code head =
        blaming_image(path(), image, [&] { return detail::decode_head(image, size); });
    if (auto symbols = detail::cubin_head_symbols(head.bytes)) return std::move(*symbols);
    if (size >= image.bytes) break;
  }
  std::vector<std::string> symbols;
  for (Kernel& kernel : kernels(image)) symbols.push_back(std::move(kernel.symbol));
  return symbols;
}

}  // namespace lagline::fatbin

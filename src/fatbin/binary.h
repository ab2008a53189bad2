// The GPU code of one file. Opening reads headers only; an image is unpacked at first use.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fatbin/error.h"
#include "fatbin/image.h"
#include "fatbin/kernel.h"

namespace lagline::fatbin {

enum class Scope {
  /// The sections that nvcc writes.
  kSections,
  /// Those, and containers among a file's other data. This reads all of that data.
  kEverywhere,
};

/// An unpacked cubin, or PTX without its final NUL. Valid as long as its Binary.
struct Code {
  std::string_view bytes;
  /// Null for an image that was stored raw.
  std::shared_ptr<const char[]> owner;
};

/// All const members may be called from several threads at once.
class Binary {
 public:
  /// Maps an executable, shared library, object, static archive, fatbin, cubin or PTX file.
  /// Throws Error if it is none of these. Damage inside goes to `problems()`.
  static Binary open(const std::string& path, Scope scope = Scope::kSections);
  /// The same for a file's bytes, which must outlive the result. `name` is for messages.
  static Binary from_memory(std::string_view bytes, const std::string& name,
                            Scope scope = Scope::kSections);
  /// Takes the argument of `__cudaRegisterFatBinary`, or a pointer to a container. These come
  /// without a size, so the length in the container's own header is trusted.
  static Binary from_registration(const void* fatbin, const std::string& name = "(memory)");

  Binary(Binary&&) noexcept;
  Binary& operator=(Binary&&) noexcept;
  ~Binary();

  const std::string& path() const;
  /// In file order. Containers and images keep their addresses when the Binary is moved.
  const std::vector<Container>& containers() const;
  /// The damage met while indexing. What could still be read is in `containers()`.
  const std::vector<Error>& problems() const;

  // Each of the next four takes an image of this Binary, and throws Error if that is damaged or
  // not `is_readable`.

  /// Unpacks at first use and keeps the result.
  std::string_view code(const Image& image) const;
  /// Unpacks without keeping the result, for a pass over many images.
  Code unpack(const Image& image) const;
  std::vector<Kernel> kernels(const Image& image) const;
  /// The symbols of all kernels, and perhaps of other functions. For a cubin this decodes only
  /// the table of names at its start.
  std::vector<std::string> symbols(const Image& image) const;

  /// How many times an image has been unpacked in full, or handed out raw.
  size_t unpack_count() const;

 private:
  struct State;
  explicit Binary(const std::string& path);

  std::unique_ptr<State> state_;
};

}  // namespace lagline::fatbin

// Finds GPU code across a program and its libraries, and opens no more of them than it must.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fatbin/binary.h"
#include "fatbin/dependencies.h"

namespace lagline::fatbin {

/// The pointers are valid as long as the Program.
struct Location {
  const Binary* binary = nullptr;
  const Container* container = nullptr;
  const Image* image = nullptr;

  /// Whether the driver has to compile this code when it loads it.
  bool needs_jit() const { return image->kind == Kind::kPtx; }
};

struct KernelLocation : Location {
  Kernel kernel;
};

struct SearchSettings {
  /// As with CUDA_FORCE_PTX_JIT=1.
  bool force_jit = false;
  /// Whether to look through the files' ordinary data for a kernel that is nowhere else.
  bool search_embedded = true;
};

/// Remembers what it has seen, so ask one Program for all kernels. For one thread at a time.
class Program {
 public:
  /// Takes the files in search order: the program, then its libraries. Opens none yet.
  explicit Program(std::vector<std::string> paths, SearchSettings settings = {});
  /// Takes `path` and the libraries that it needs. Missing ones go to `problems()`.
  static Program with_dependencies(const std::string& path, SearchSettings settings = {});

  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  /// The first file's image that defines `symbol` and that the driver would load on `sm`. Reads
  /// only the names of the cubins that it passes. Nothing for code made at run time.
  std::optional<KernelLocation> find_kernel(std::string_view symbol, unsigned sm);

  /// The image for `sm` that was compiled from a source file, given as its recorded identifier
  /// or the last parts of that path. Unpacks nothing.
  std::optional<Location> find_source(std::string_view identifier, unsigned sm);

  /// The files and images that the searches so far had to pass over.
  const std::vector<Error>& problems() const;
  /// The sum of `Binary::unpack_count` over the files.
  size_t unpack_count() const;

 private:
  class Search;
  std::unique_ptr<Search> search_;
};

}  // namespace lagline::fatbin

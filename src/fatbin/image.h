// What a fatbin holds, and which of it the driver would load.
//
// A container is the GPU code of one source file, or of one device link. It holds that code
// several times over, as one image for each architecture.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lagline::fatbin {

/// A compilation target, such as sm_90a. A GPU is named by its `sm` alone.
struct Arch {
  /// From the most portable to the least.
  enum class Variant { kBaseline, kFamily, kSpecific };

  /// Ten times the major compute capability plus the minor: 90 for an H100.
  unsigned sm = 0;
  Variant variant = Variant::kBaseline;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the implied comparison with 0
  friend auto operator<=>(const Arch&, const Arch&) = default;
};

/// Reads "sm_90a", "compute_100f", "90" or "9.0".
std::optional<Arch> parse_arch(std::string_view text);

enum class Kind { kElf, kPtx, kLto, kUnknown };
enum class Compression { kNone, kLz4, kZstd, kUnknown };

struct Image {
  Kind kind = Kind::kUnknown;
  Arch arch;
  Compression compression = Compression::kNone;
  /// Of the image's header in the file.
  uint64_t offset = 0;
  /// The size once unpacked, as the header states it.
  uint64_t bytes = 0;
  /// The image as it lies in the file. Valid as long as its Binary, like the next two.
  std::string_view stored;
  /// The source file, which nvcc records with -lineinfo or -G. Often empty.
  std::string_view identifier;
  /// The member of a static archive, or empty.
  std::string_view member;
};

enum class Origin {
  /// Registered with the CUDA runtime when its file is loaded, or a bare fatbin or cubin.
  kRegistered,
  /// From -rdc, in a file that has had no device link yet.
  kRelocatable,
  /// From -rdc, kept beside the linked code so that the driver can link again for another GPU.
  kPrelinked,
  /// Among a file's ordinary data, for its own code to load. Most of cuFFT is such.
  kEmbedded,
};

struct Container {
  Origin origin = Origin::kRegistered;
  uint64_t offset = 0;
  std::vector<Image> images;
};

/// Whether a cubin runs on a GPU as it is, or PTX can be compiled for it.
bool runs_on(const Image& image, unsigned sm);

/// The image that the driver would load, or null: a cubin before PTX, then the newest and most
/// specific target. `force_jit` leaves cubins out, as CUDA_FORCE_PTX_JIT=1 does.
const Image* best_image(const Container& container, unsigned sm, bool force_jit = false);

/// Whether this library can unpack the image and list its kernels.
bool is_readable(const Image& image);

std::string to_string(Arch arch);
std::string_view to_string(Kind kind);
std::string_view to_string(Compression compression);
std::string_view to_string(Origin origin);

}  // namespace lagline::fatbin

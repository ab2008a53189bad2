// Walks a static archive: GNU, BSD or thin.
#pragma once

#include <optional>
#include <string_view>

#include "fatbin/detail/region.h"

namespace lagline::fatbin::detail {

bool is_archive(std::string_view bytes);

struct Member {
  std::string_view name;
  /// Nothing in a thin archive, where `name` is a path from the archive's folder.
  std::optional<Region> contents;
};

class ArchiveReader {
 public:
  explicit ArchiveReader(Region archive);

  /// Nothing at the end. Throws Damage.
  std::optional<Member> next();

 private:
  Region archive_;
  Region long_names_;
  uint64_t at_;
  bool thin_;
};

}  // namespace lagline::fatbin::detail

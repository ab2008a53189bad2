#include "fatbin/detail/archive.h"

#include <ar.h>

#include <charconv>

namespace lagline::fatbin::detail {
namespace {

constexpr std::string_view kThinMagic = "!<thin>\n";

uint64_t archive_number(std::string_view field, uint64_t offset) {
  uint64_t value = 0;
  if (std::from_chars(field.data(), field.data() + field.size(), value).ec != std::errc()) {
    throw Damage(offset, "an archive member's header is damaged");
  }
  return value;
}

}  // namespace

bool is_archive(std::string_view bytes) {
  return bytes.starts_with(ARMAG) || bytes.starts_with(kThinMagic);
}

ArchiveReader::ArchiveReader(Region archive)
    : archive_(archive), at_(SARMAG), thin_(archive.bytes.starts_with(kThinMagic)) {}

std::optional<Member> ArchiveReader::next() {
  while (at_ < archive_.size()) {
    const Region header = archive_.slice(at_, sizeof(ar_hdr), "an archive member's header");
    if (!header.bytes.ends_with(ARFMAG)) {
      throw Damage(header.offset, "an archive member's header is damaged");
    }
    std::string_view name = header.bytes.substr(0, sizeof(ar_hdr::ar_name));
    name = name.substr(0, name.find_last_not_of(' ') + 1);
    const bool is_table = name == "/" || name == "//" || name == "/SYM64/";
    const std::string_view size_field =
        header.bytes.substr(offsetof(ar_hdr, ar_size), sizeof(ar_hdr::ar_size));
    const uint64_t size = thin_ && !is_table ? 0 : archive_number(size_field, header.offset);
    Region contents = archive_.slice(at_ + header.size(), size, "an archive member");
    at_ += header.size() + size + size % 2;

    if (name == "//") long_names_ = contents;
    if (is_table) continue;
    if (name.starts_with("#1/")) {
      const uint64_t length = archive_number(name.substr(3), header.offset);
      name = contents.slice(0, length, "a member's name").text(0, "a member's name");
      contents = contents.from(length, "an archive member");
    } else if (name.starts_with('/')) {
      name =
          long_names_.from(archive_number(name.substr(1), header.offset), "a member's name").bytes;
      name = name.substr(0, name.find('\n'));
    }
    if (name.ends_with('/')) name.remove_suffix(1);
    return Member{name, thin_ ? std::nullopt : std::optional(contents)};
  }
  return std::nullopt;
}

}  // namespace lagline::fatbin::detail

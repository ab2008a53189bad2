#include "python/code_cache.h"

#include <algorithm>
#include <utility>

#include "python/line_table.h"

namespace lagline::python {
namespace {

constexpr size_t kMostHeldBytes = 8 << 20;
constexpr size_t kLongestLineTable = 4 << 20;
/// Longer names are cut.
constexpr size_t kMostLetters = 1024;
/// Of a table of lines, its size and this much are compared; a module's can be very long.
constexpr size_t kComparedLineBytes = 512;

void append_letter(uint32_t letter, std::string& text) {
  // A file name's bytes that are no UTF-8 are kept as these.
  if (letter >= 0xDC80 && letter <= 0xDCFF)
    letter -= 0xDC00;
  else if (letter >= 0x80) {
    const int more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    text += static_cast<char>(0xFF80 >> more | letter >> 6 * more);
    for (int left = more - 1; left > 0; --left) {
      text += static_cast<char>(0x80 | (letter >> 6 * left & 63));
    }
    letter = 0x80 | (letter & 63);
  }
  text += static_cast<char>(letter);
}

}  // namespace

std::optional<uint32_t> Code::line_at(int64_t offset) {
  if (offset < -2 || offset > instruction_bytes_) return std::nullopt;
  if (!last_line_ || last_line_->first != offset) {
    last_line_ = {offset, python::line_at(minor_, lines_, first_line_, offset)};
  }
  return last_line_->second;
}

const uint8_t* CodeCache::read_evidence(Extent extent, Code& code) {
  std::vector<uint8_t> bytes(extent.bytes);
  if (!memory_.copy(extent, bytes.data())) return nullptr;
  held_bytes_ += bytes.size();
  return code.evidence_.emplace_back(extent, std::move(bytes)).second.data();
}

std::optional<std::string> CodeCache::read_text(Address address, Code& code) {
  const auto head = memory_.value_at<Copy<kTextState + 4>>(address);
  if (!head) return std::nullopt;
  const auto state = head->field<uint32_t>(kTextState);
  const size_t width = state >> 2 & 7;
  const bool is_compact = (state & 1 << 5) != 0;
  const bool is_ascii = (state & 1 << 6) != 0;
  const size_t letters = std::min<uint64_t>(head->field(kObjectSize), kMostLetters);
  if (width != 1 && width != 2 && width != 4) return std::nullopt;
  const auto& starts = runtime_.layout.text;
  Address data = address + (is_ascii ? starts.ascii : starts.compact);
  Address first = address + kObjectSize;
  if (head->field(kObjectType) != runtime_.text_type || !is_compact) {
    // An instance of a subclass, as some libraries' paths are, keeps its letters elsewhere.
    constexpr uint64_t kSubclassOfText = 1 << 28;
    const auto flags = memory_.value_at<uint64_t>(head->field(kObjectType) + kTypeFlags);
    const auto elsewhere = memory_.value_at<Address>(address + starts.compact);
    if (is_compact || (flags.value_or(0) & kSubclassOfText) == 0 || !elsewhere ||
        read_evidence({first, starts.compact + sizeof data - kObjectSize}, code) == nullptr) {
      return std::nullopt;
    }
    first = data = *elsewhere;
  }
  const uint8_t* bytes = read_evidence({first, data - first + letters * width}, code);
  if (bytes == nullptr) return std::nullopt;
  std::string text;
  for (size_t index = 0; index < letters; ++index) {
    uint32_t letter = 0;
    std::memcpy(&letter, bytes + (data - first) + index * width, width);
    if (letter > (is_ascii ? 0x7F : 0x10FFFF)) return std::nullopt;
    append_letter(letter, text);
  }
  return text;
}

bool CodeCache::read_lines(Address address, Code& code) {
  const auto head = memory_.value_at<Copy<kBytesData>>(address);
  if (!head || head->field(kObjectType) != runtime_.bytes_type ||
      head->field(kObjectSize) > kLongestLineTable) {
    return false;
  }
  code.lines_.resize(head->field(kObjectSize));
  held_bytes_ += code.lines_.size();
  const size_t compared = std::min(code.lines_.size(), kComparedLineBytes);
  return read_evidence({address + kObjectSize, kBytesData - kObjectSize + compared}, code) !=
             nullptr &&
         memory_.copy({address + kBytesData, code.lines_.size()}, code.lines_.data());
}

std::optional<Code> CodeCache::read_code(Address address) {
  const auto& fields = runtime_.layout.code;
  Copy<256> head{};
  const size_t bytes =
      sizeof(Address) + std::max({size_t{kObjectSize}, size_t{fields.name}, size_t{fields.file},
                                  size_t{fields.lines}, size_t{fields.first_line}});
  Code code;
  // The count of references before it changes all the time.
  const uint8_t* read = bytes <= sizeof head
                            ? read_evidence({address + kObjectType, bytes - kObjectType}, code)
                            : nullptr;
  if (read == nullptr) return std::nullopt;
  std::memcpy(head.bytes + kObjectType, read, bytes - kObjectType);
  if (head.field(kObjectType) != runtime_.code_type) return std::nullopt;
  std::optional<std::string> name = read_text(head.field(fields.name), code);
  std::optional<std::string> file = read_text(head.field(fields.file), code);
  if (!name || !file || !read_lines(head.field(fields.lines), code)) return std::nullopt;
  code.minor_ = runtime_.layout.minor;
  code.first_line_ = head.field<int32_t>(fields.first_line);
  code.instruction_bytes_ =
      code.minor_ >= 11 ? int64_t{2} * head.field<uint32_t>(kObjectSize) : INT32_MAX;
  // From 3.13 such a frame stands between a class's caller and its __init__.
  if (code.first_line_ != 0 || *name != "__init__" || *file != *name) {
    code.function_ = std::make_shared<Function>(Function{std::move(*name), std::move(*file)});
  }
  return code;
}

void CodeCache::forget_changed(std::span<const Address> codes) {
  // Functions of one file share its name.
  extents_.clear();
  for (const Address address : codes) {
    const auto known = codes_.find(address);
    if (known == codes_.end()) continue;
    for (const auto& [extent, bytes] : known->second.evidence_) extents_.push_back(extent);
  }
  std::ranges::sort(extents_);
  extents_.erase(std::unique(extents_.begin(), extents_.end()), extents_.end());
  std::vector<size_t> starts;
  starts.reserve(extents_.size());
  size_t total = 0;
  for (const Extent& extent : extents_)
    starts.push_back(std::exchange(total, total + extent.bytes));
  present_.resize(total);
  const bool was_read = extents_.empty() || memory_.gather(extents_, present_.data());
  const auto is_unchanged = [&](const auto& evidence) {
    const auto& [extent, bytes] = evidence;
    const size_t start = starts[std::ranges::lower_bound(extents_, extent) - extents_.begin()];
    return std::equal(bytes.begin(), bytes.end(), present_.begin() + start);
  };
  for (const Address address : codes) {
    const auto known = codes_.find(address);
    if (known == codes_.end()) continue;
    if (!was_read || !std::ranges::all_of(known->second.evidence_, is_unchanged)) {
      codes_.erase(known);
    }
  }
}

bool CodeCache::refresh(std::span<const Address> codes) {
  if (held_bytes_ > kMostHeldBytes) {
    codes_.clear();
    held_bytes_ = 0;
  }
  settle_news();
  news_.clear();
  forget_changed(codes);
  for (const Address address : codes) {
    if (codes_.contains(address)) continue;
    std::optional<Code> code =
        held_bytes_ <= 2 * kMostHeldBytes ? read_code(address) : std::nullopt;
    if (!code) {
      for (const Address unconfirmed : std::exchange(news_, {})) codes_.erase(unconfirmed);
      return false;
    }
    codes_.emplace(address, std::move(*code));
    news_.push_back(address);
  }
  return true;
}

bool CodeCache::confirm_news() {
  forget_changed(news_);
  return std::ranges::all_of(news_, [&](Address address) { return codes_.contains(address); });
}

void CodeCache::settle_news() {
  // From 3.12 a code object has a serial number among its first bytes, so those are enough.
  for (const Address address : news_) {
    const auto known = codes_.find(address);
    if (runtime_.layout.minor >= 12 && known != codes_.end()) known->second.evidence_.resize(1);
  }
}

}  // namespace lagline::python

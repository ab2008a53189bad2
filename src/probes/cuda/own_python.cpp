#include "probes/cuda/own_python.h"

#include <dlfcn.h>

#include "format/hash.h"
#include "probes/cuda/utf8.h"
#include "python/layout_tables.h"

namespace lagline::cuda {
namespace {

struct OwnPython {
  python::Layout layout;
  const char* code_type;
  const char* (*thread_state)();
  int (*line_at)(const char* code, int offset);
};
constinit OwnPython own_python = {};

template <class T = const char*>
T field_at(const char* object, size_t offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

template <class T>
T python_symbol(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) dlerror();
  return reinterpret_cast<T>(found);
}

std::optional<python::Layout> own_layout() {
  const auto version = python_symbol<const char* (*)()>("Py_GetVersion");
  if (version == nullptr || std::strncmp(version(), "3.", 2) != 0) return std::nullopt;
  const int minor = std::atoi(version() + 2);
  if (minor < python::kOldestMinor || minor > python::kNewestMinor) return std::nullopt;
  if (minor < 13) return python::fixed_layout(minor);
  const auto* table = python_symbol<const python::OffsetTable*>("_PyRuntime");
  if (table == nullptr || (*table)[python::kFreeThreadedWord] != 0) return std::nullopt;
  return python::layout_in(*table, minor);
}

std::string_view text_of(const char* text, std::span<char> room) {
  const auto state = field_at<uint32_t>(text, python::kTextState);
  const auto length = field_at<size_t>(text, python::kObjectSize);
  const uint32_t letter_bytes = state >> 2 & 7;
  const bool is_compact = (state >> 5 & 1) != 0, is_ascii = (state >> 6 & 1) != 0;
  if (!is_compact || letter_bytes > sizeof(uint32_t)) return "?";
  if (is_ascii) return {text + own_python.layout.text.ascii, length};
  size_t used = 0;
  for (size_t i = 0; i < length && used + kLongestUtf8 <= room.size(); ++i) {
    uint32_t letter = 0;
    std::memcpy(&letter, text + own_python.layout.text.compact + i * letter_bytes, letter_bytes);
    used += put_utf8(letter, &room[used]);
  }
  return {room.data(), used};
}

}  // namespace

bool find_own_python() {
  const std::optional<python::Layout> layout = own_layout();
  if (!layout) return false;
  own_python = {*layout, python_symbol<const char*>("PyCode_Type"),
                python_symbol<const char* (*)()>("PyGILState_GetThisThreadState"),
                python_symbol<int (*)(const char*, int)>("PyCode_Addr2Line")};
  // A build that traces references has longer objects.
  return own_python.code_type != nullptr && own_python.thread_state != nullptr &&
         own_python.line_at != nullptr &&
         std::strcmp(field_at(own_python.code_type, python::kTypeName), "code") == 0;
}

std::span<OwnFrame> read_own_frames(std::span<OwnFrame> room) {
  const python::Layout& layout = own_python.layout;
  const char* state = own_python.thread_state();
  const char* frame = state != nullptr ? field_at(state, layout.thread.frame) : nullptr;
  if (frame != nullptr && (layout.minor == 11 || layout.minor == 12)) {
    frame = field_at(frame, layout.thread.inner_frame);
  }
  size_t count = 0;
  for (; frame != nullptr && count < room.size(); frame = field_at(frame, layout.frame.previous)) {
    if (layout.minor >= 12 &&
        field_at<uint8_t>(frame, layout.frame.owner) >= python::kOwnedByNativeCode) {
      continue;
    }
    // From 3.14 the lowest bit is a tag.
    const auto* code = reinterpret_cast<const char*>(field_at<uintptr_t>(frame, layout.frame.code) &
                                                     ~uintptr_t{1});
    if (code == nullptr || field_at(code, python::kObjectType) != own_python.code_type) continue;
    const int64_t offset =
        layout.minor >= 11
            ? field_at(frame, layout.frame.instruction) - code - layout.code.instructions
            : int64_t{field_at<int32_t>(frame, layout.frame.instruction)} *
                  (layout.minor == 10 ? 2 : 1);
    // Such a frame has not begun to run.
    if (offset >= 0) room[count++] = {code, static_cast<int>(offset)};
  }
  return room.first(count);
}

uint64_t identity_of(const OwnFrame& frame) {
  const auto& code = own_python.layout.code;
  return format::mix(
      reinterpret_cast<uintptr_t>(frame.code) ^ field_at<uintptr_t>(frame.code, code.lines) << 20,
      field_at<uintptr_t>(frame.code, code.file));
}

std::string_view function_of(const OwnFrame& frame, std::span<char> room) {
  return text_of(field_at(frame.code, own_python.layout.code.name), room);
}

std::string_view file_of(const OwnFrame& frame, std::span<char> room) {
  return text_of(field_at(frame.code, own_python.layout.code.file), room);
}

uint32_t line_of(const OwnFrame& frame) {
  return std::max(own_python.line_at(frame.code, frame.offset), 0);
}

}  // namespace lagline::cuda

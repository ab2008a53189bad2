// A line of text that needs no allocation.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <string_view>

namespace lagline::nvidia {

class Message {
 public:
  Message() = default;

  [[gnu::format(printf, 1, 2)]] static Message of(const char* pattern, ...) {
    Message message;
    va_list arguments;
    va_start(arguments, pattern);
    std::vsnprintf(message.text_, sizeof message.text_, pattern, arguments);
    va_end(arguments);
    return message;
  }

  bool empty() const { return text_[0] == '\0'; }
  const char* c_str() const { return text_; }
  std::string_view view() const { return text_; }

 private:
  char text_[768] = {};
};

/// Why something cannot be measured; no reason means that it can.
struct Problem {
  Message reason;
  /// How to enable it, if there is a way.
  const char* remedy = "";

  explicit operator bool() const { return !reason.empty(); }
  Message line() const {
    return Message::of("%s%s%s", reason.c_str(), *remedy != '\0' ? "; " : "", remedy);
  }
};

}  // namespace lagline::nvidia

// No fixed environment suits every Kokkos. Up to 3.6 it reads only the old variable. Later versions
// warn of that one, and abort if the two differ, as they do once a job script or the program names
// a tool of its own. So getenv is intercepted, and each Kokkos gets the answer that it needs.
#include "probes/kokkos/environment.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "format/kokkos_settings.h"
#include "format/layout.h"
#include "format/system_files.h"
#include "recorder/keep_errno.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"

namespace lagline::kokkos {
namespace {

/// Null until this library's constructor has run; other libraries call getenv before that.
constinit std::atomic<char* (*)(const char*)> next_getenv = nullptr;
bool command_line_names_tool = false;
constinit std::atomic<bool> has_answered = false;

bool has_entry(std::string_view list, std::string_view entry) {
  for (; !list.empty(); list = format::after(list, ";")) {
    if (format::before(list, ';') == entry) return true;
  }
  return false;
}

void add_entries(ToolList& list, const char* entries) {
  for (std::string_view rest = entries != nullptr ? entries : ""; !rest.empty();
       rest = format::after(rest, ";")) {
    const std::string_view entry = format::before(rest, ';');
    size_t size = std::strlen(list.text);
    if (entry.empty() || has_entry(list.text, entry)) continue;
    if (size + entry.size() + 2 > sizeof list.text) {
      recorder::note("the list of Kokkos tools is too long; its last ones were not loaded");
      return;
    }
    if (size > 0) list.text[size++] = ';';
    std::memcpy(list.text + size, entry.data(), entry.size());
    list.text[size + entry.size()] = '\0';
  }
}

/// The constant data around `address`, within its segment. Empty if it lies in no module.
std::string_view data_around(const char* address) {
  struct Search {
    uintptr_t address;
    std::string_view found;
  } result{reinterpret_cast<uintptr_t>(address), {}};
  const auto look = [](dl_phdr_info* module, size_t /*size*/, void* argument) {
    // Executables with GPU code have segments of gigabytes, which must not all be paged in.
    constexpr uintptr_t kReach = 4 << 20;
    Search& search = *static_cast<Search*>(argument);
    for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      const uintptr_t offset = search.address - (module->dlpi_addr + segment.p_vaddr);
      if (segment.p_type != PT_LOAD || offset >= segment.p_filesz) continue;
      const uintptr_t before = std::min(offset, kReach);
      const uintptr_t after = std::min<uintptr_t>(segment.p_filesz - offset, kReach);
      search.found = {reinterpret_cast<const char*>(search.address - before), before + after};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(look, &result);
  return result.found;
}

/// Whether the code that asks for the old variable will ask for the new one too. `name` is that
/// code's own string constant, so its other constants lie nearby.
bool asker_knows_new_variable(const char* name) {
  const std::string_view data = data_around(name);
  const auto holds = [&](std::string_view text) {
    return !data.empty() && memmem(data.data(), data.size(), text.data(), text.size()) != nullptr;
  };
  // Only versions up to 3.6 have a message on a mismatch with this option.
  return holds(format::kToolsVariable) && !holds("match between --kokkos-tools-library");
}

/// The same address on every call, and the same text unless the environment has changed.
char* tools_for_kokkos() {
  static constinit recorder::Lock lock;
  static ToolList answer;
  static ToolList fresh;
  if (const recorder::Guard guard{lock}) {
    list_tools(fresh);
    if (std::strcmp(fresh.text, answer.text) != 0) answer = fresh;
  }
  return answer.text;
}

char* answer_for(const char* name, bool is_old_variable) {
  const recorder::KeepErrno keep;
  if (command_line_names_tool) {
    // Up to 3.6, any other answer makes Kokkos throw; later versions let the option win.
    recorder::set_source("kokkos", false,
                         "the program's --kokkos-tools-libs option displaces Lagline; "
                         "give that library to `lagline run --tool` instead");
    return nullptr;
  }
  has_answered = true;
  return is_old_variable && asker_knows_new_variable(name) ? nullptr : tools_for_kokkos();
}

[[gnu::constructor]] void prepare_getenv(int argc, char** argv) {
  const recorder::KeepErrno keep;
  next_getenv = reinterpret_cast<char* (*)(const char*)>(dlsym(RTLD_NEXT, "getenv"));
  for (int i = 1; i < argc && argv[i] != nullptr; ++i) {
    command_line_names_tool |= std::string_view(argv[i]).starts_with("--kokkos-tools-lib");
  }
}

}  // namespace

const char* real_variable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

bool is_launched_by_lagline() {
  return real_variable(format::kRunVariable) != nullptr && recorder::enabled("kokkos");
}

bool kokkos_was_pointed_here() { return has_answered; }

void list_tools(ToolList& list) {
  list.text[0] = '\0';
  Dl_info self{};
  if (is_launched_by_lagline() && dladdr(reinterpret_cast<void*>(&list_tools), &self) != 0) {
    add_entries(list, self.dli_fname);
    add_entries(list, real_variable(format::kHostedToolsVariable));
  }
  add_entries(list, real_variable(format::kToolsVariable));
  add_entries(list, real_variable(format::kOldToolsVariable));
}

LAGLINE_EXPORT char* getenv(const char* name) noexcept {
  const bool is_old_variable = std::strcmp(name, format::kOldToolsVariable) == 0;
  if ((is_old_variable || std::strcmp(name, format::kToolsVariable) == 0) &&
      is_launched_by_lagline()) {
    return answer_for(name, is_old_variable);
  }
  if (const auto next = next_getenv.load(std::memory_order_relaxed)) return next(name);
  return *name != '\0' ? const_cast<char*>(real_variable(name)) : nullptr;
}

}  // namespace lagline::kokkos

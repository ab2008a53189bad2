#include "probes/cuda/nccl_plugin.h"

#include <dlfcn.h>
#include <link.h>
#include <pwd.h>
#include <unistd.h>

#include "format/system_files.h"
#include "probes/cuda/nccl.h"
#include "probes/cuda/nvidia/nccl_abi.h"
#include "recorder/exchanges.h"
#include "recorder/linkage.h"

namespace lagline::cuda {
namespace {

using nvidia::NcclPlugin;
using PluginPath = format::Text<1024>;

constexpr std::string_view kPluginSymbol = "ncclProfiler_v";
constexpr std::string_view kPluginSetting = "NCCL_PROFILER_PLUGIN=";

/// NCCL has one plugin at a time, which it may close and open again.
constinit NcclPlugin offered_plugin = {};
std::atomic<void*> users_init;

void hear_of_communicator(uint64_t hash, int rank, int ranks) {
  const KeepErrno kept;
  if (recorder::start() && recorder::enabled("nvtx") && rank >= 0 && rank < ranks) {
    recorder::join_communicator(Domain::nccl, context_of_hash(hash), rank, ranks);
  }
}

int init_plugin_4(void** context, int* mask, const char* name, uint64_t hash, int hosts, int ranks,
                  int rank, void* log) {
  hear_of_communicator(hash, rank, ranks);
  auto* const next = reinterpret_cast<nvidia::NcclInit4*>(users_init.load());
  return next != nullptr ? next(context, mask, name, hash, hosts, ranks, rank, log) : 0;
}

int init_plugin_5(void** context, uint64_t hash, int* mask, const char* name, int hosts, int ranks,
                  int rank, void* log) {
  hear_of_communicator(hash, rank, ranks);
  auto* const next = reinterpret_cast<nvidia::NcclInit5*>(users_init.load());
  return next != nullptr ? next(context, hash, mask, name, hosts, ranks, rank, log) : 0;
}

constexpr NcclPlugin kSilentPlugin = {.name = "Lagline",
                                      .start_event = [](void*, void**, void*) { return 0; },
                                      .stop_event = [](void*) { return 0; },
                                      .record_event_state = [](void*, int, void*) { return 0; },
                                      .finalize = [](void*) { return 0; }};

/// Empty if the file sets none.
PluginPath plugin_set_in(const char* file) {
  char buffer[8192];
  for (std::string_view rest = format::read_start(file, buffer); !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (!line.starts_with(kPluginSetting)) continue;
    line.remove_prefix(kPluginSetting.size());
    return PluginPath("%.*s", static_cast<int>(line.size()), line.data());
  }
  return {};
}

/// NCCL's files count only for what the environment leaves unset.
PluginPath configured_plugin() {
  const char* named = std::getenv("NCCL_CONF_FILE");
  const passwd* user = getpwuid(getuid());
  const PluginPath file = named != nullptr && *named != '\0'
                              ? PluginPath("%s", named)
                              : PluginPath("%s/.nccl.conf", user != nullptr ? user->pw_dir : "");
  const PluginPath own = plugin_set_in(file.c_str());
  return own.view().empty() ? plugin_set_in("/etc/nccl.conf") : own;
}

void* open_plugin(const char* name) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) dlerror();
  return library;
}

/// A network plugin may hold a profiler too. NCCL has opened it by now.
void* network_plugin() {
  PluginPath path;
  recorder::for_each_other_module([&](const recorder::LoadedModule& module, const auto&) {
    if (std::strstr(module.path, "libnccl-net") != nullptr) path = PluginPath("%s", module.path);
  });
  return path.view().empty() ? nullptr : open_plugin(path.c_str());
}

/// The one that NCCL would have opened in this library's place, or null.
void* displaced_plugin() {
  const PluginPath name = configured_plugin();
  if (strcasecmp(name.c_str(), "none") == 0) return nullptr;
  void* library = open_plugin(name.view().empty() ? "libnccl-profiler.so" : name.c_str());
  if (library == nullptr && !name.view().empty()) {
    library = open_plugin(PluginPath("libnccl-profiler-%s.so", name.c_str()).c_str());
  }
  return library != nullptr ? library : network_plugin();
}

bool is_this_library(void* library) {
  link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && names_guest(map->l_name);
}

bool has_any_version(void* library, void* (*find)(void*, const char*)) {
  for (int version = 1; version <= nvidia::kNewestNcclPlugin; ++version) {
    if (find(library, PluginPath("%s%d", kPluginSymbol.data(), version).c_str()) != nullptr)
      return true;
  }
  return false;
}

}  // namespace

void* nccl_plugin_in(void* library, const char* symbol, void* (*find)(void*, const char*)) {
  const KeepErrno kept;
  if (is_this_library(library)) library = displaced_plugin();
  auto* const own = static_cast<NcclPlugin*>(library != nullptr ? find(library, symbol) : nullptr);
  const int version = std::atoi(symbol + kPluginSymbol.size());
  if (version < nvidia::kOldestNcclPlugin || version > nvidia::kNewestNcclPlugin) return own;
  // NCCL goes on to ask for the older version that the user's plugin has.
  if (own == nullptr && library != nullptr && has_any_version(library, find)) return nullptr;
  offered_plugin = own != nullptr ? *own : kSilentPlugin;
  users_init = offered_plugin.init;
  offered_plugin.init = version == nvidia::kOldestNcclPlugin
                            ? reinterpret_cast<void*>(init_plugin_4)
                            : reinterpret_cast<void*>(init_plugin_5);
  return &offered_plugin;
}

}  // namespace lagline::cuda

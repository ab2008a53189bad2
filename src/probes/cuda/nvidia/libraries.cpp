#include "probes/cuda/nvidia/libraries.h"

#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace lagline::nvidia {
namespace {

constexpr int kOldestCuda = 12;
constexpr int kNewestCuda = 13;
/// CUPTI numbered its versions consecutively until CUDA 13.0 made that 130000.
constexpr uint32_t kOldestCuptiVersion = 18;
constexpr uint32_t kNewestCuptiVersion = kNewestCuda * 10000 + 9999;
constexpr int kOpenFlags = RTLD_LAZY | RTLD_LOCAL;

const char* setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

/// The copy already loaded, else the file that `variable` names, else the loader's.
void* open_library(const char* name, const char* variable) {
  if (void* loaded = dlopen(name, kOpenFlags | RTLD_NOLOAD)) return loaded;
  return dlopen(setting(variable) != nullptr ? setting(variable) : name, kOpenFlags);
}

Message cupti_file(int major) { return Message::of("libcupti.so.%d", major); }

void* open_cupti_under(std::string_view root, int major) {
  // A toolkit, a conda environment, and Python wheels as seen from the runtime's folder.
  for (const char* folder : {"extras/CUPTI/lib64", "lib64", "lib", "../cuda_cupti/lib"}) {
    const Message path = Message::of("%.*s/%s/%s", static_cast<int>(root.size()), root.data(),
                                     folder, cupti_file(major).c_str());
    if (void* library = dlopen(path.c_str(), kOpenFlags)) return library;
  }
  return nullptr;
}

/// The folder above the one that holds the program's shared CUDA runtime, if it has one.
Message runtime_root() {
  Message root;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* result) {
        const char* file = std::strstr(module->dlpi_name, "/libcudart.so");
        if (file == nullptr) return 0;
        *static_cast<Message*>(result) =
            Message::of("%.*s/..", static_cast<int>(file - module->dlpi_name), module->dlpi_name);
        return 1;
      },
      &root);
  return root;
}

bool has_loaded(Message name) {
  const auto is_it = [](dl_phdr_info* module, size_t, void* wanted) {
    return std::strstr(module->dlpi_name, static_cast<Message*>(wanted)->c_str()) != nullptr ? 1
                                                                                             : 0;
  };
  return dl_iterate_phdr(is_it, &name) != 0;
}

/// The folder above the one on $PATH that holds nvcc.
Message compiler_root() {
  for (const char* next = setting("PATH"); next != nullptr && *next != '\0';) {
    const int length = static_cast<int>(std::strcspn(next, ":"));
    if (*next == '/' && access(Message::of("%.*s/nvcc", length, next).c_str(), X_OK) == 0) {
      return Message::of("%.*s/..", length, next);
    }
    next += length + (next[length] == ':' ? 1 : 0);
  }
  return {};
}

void* search_cupti(int major) {
  const Message runtime = runtime_root();
  const Message compiler = compiler_root();
  for (const char* root :
       {runtime.c_str(), setting("CUDA_HOME"), setting("CUDA_PATH"), compiler.c_str(),
        setting("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"}) {
    if (root == nullptr || *root == '\0') continue;
    if (void* library = open_cupti_under(root, major)) return library;
  }
  return dlopen(cupti_file(major).c_str(), kOpenFlags);
}

Problem find_cupti(int driver_major, void*& library) {
  // Two copies in one process would fight over the driver.
  for (int major = kNewestCuda + 1; major >= kOldestCuda; --major) {
    library = dlopen(cupti_file(major).c_str(), kOpenFlags | RTLD_NOLOAD);
    if (library != nullptr) return {};
  }
  if (const char* path = setting("LAGLINE_CUPTI")) {
    library = dlopen(path, kOpenFlags);
    if (library != nullptr) return {};
    return {Message::of("CUPTI could not be opened (%s)", dlerror()),
            "set LAGLINE_CUPTI to the path of libcupti.so, or unset it"};
  }
  const int newest = driver_major < kNewestCuda ? driver_major : kNewestCuda;
  // The program may load the CUPTI of its own CUDA later on, and a newer one drops old GPUs.
  for (int major = kOldestCuda; major < newest; ++major) {
    if (!has_loaded(Message::of("/libcudart.so.%d", major))) continue;
    library = search_cupti(major);
    if (library != nullptr) return {};
  }
  for (int major = newest; major >= kOldestCuda; --major) {
    library = search_cupti(major);
    if (library != nullptr) return {};
  }
  return {Message::of("CUPTI (%s) was not found in a CUDA toolkit or on the library path",
                      cupti_file(newest).c_str()),
          "set CUDA_HOME to the toolkit, or LAGLINE_CUPTI to the library"};
}

}  // namespace

Problem Driver::open() {
  Binder bind{open_library("libcuda.so.1", "LAGLINE_CUDA_DRIVER")};
  if (bind.library == nullptr) {
    return {Message::of("no CUDA driver (%s)", dlerror()),
            "run on a host with an NVIDIA GPU and its driver"};
  }
  Status (*get_version)(int*) = nullptr;
  bind(get_version, "cuDriverGetVersion");
  if (get_version == nullptr || get_version(&version) != 0) {
    return {Message::of("libcuda.so.1 is a stub, not a driver"),
            "take the toolkit's stubs folder off the library path"};
  }
  if (version < kOldestCuda * 1000) {
    return {Message::of("the driver supports only CUDA %d.%d", version / 1000, version % 1000 / 10),
            "install a driver for CUDA 12 or later"};
  }
  bind(init, "cuInit");
  bind(error_name, "cuGetErrorName");
  bind(device_count, "cuDeviceGetCount");
  bind(device_name, "cuDeviceGetName");
  bind(device_uuid, "cuDeviceGetUuid_v2");
  bind(device_attribute, "cuDeviceGetAttribute");
  bind(device_memory, "cuDeviceTotalMem_v2");
  bind(retain_primary_context, "cuDevicePrimaryCtxRetain");
  bind(push_context, "cuCtxPushCurrent_v2");
  bind(pop_context, "cuCtxPopCurrent_v2");
  bind(synchronize, "cuCtxSynchronize");
  bind(stream_is_capturing, "cuStreamIsCapturing");
  if (bind.missing != nullptr) return {Message::of("the CUDA driver lacks %s", bind.missing)};
  return {};
}

const char* Driver::explain(Status status) const {
  const char* name = nullptr;
  return error_name(status, &name) == 0 && name != nullptr ? name : "an unknown error";
}

DeviceFacts Driver::describe(int device) const {
  DeviceFacts facts;
  device_name(facts.name, sizeof facts.name - 1, device);
  uint8_t uuid[16] = {};
  if (device_uuid(uuid, device) == 0) {
    char* next = facts.uuid + std::snprintf(facts.uuid, sizeof facts.uuid, "GPU");
    for (size_t i = 0; i < sizeof uuid; ++i) {
      const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
      next += std::snprintf(next, 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
  }
  int major = 0;
  int minor = 0;
  device_attribute(&major, kCapabilityMajor, device);
  device_attribute(&minor, kCapabilityMinor, device);
  facts.sm = 10 * major + minor;
  device_attribute(&facts.multiprocessors, kMultiprocessors, device);
  device_memory(&facts.memory_bytes, device);
  return facts;
}

Problem Cupti::open(const Driver& driver, void* given) {
  library = given;
  if (library == nullptr) {
    if (Problem problem = find_cupti(driver.version / 1000, library)) return problem;
  }
  link_map* map = nullptr;
  path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "libcupti.so";

  Binder bind{library};
  Status (*get_version)(uint32_t*) = nullptr;
  bind(get_version, "cuptiGetVersion");
  if (get_version == nullptr || get_version(&version) != 0) {
    return {Message::of("%s is not CUPTI", path), "set LAGLINE_CUPTI to the path of libcupti.so"};
  }
  if (version < kOldestCuptiVersion || version > kNewestCuptiVersion) {
    return {
        Message::of("%s has CUPTI version %u, whose records Lagline does not know", path, version),
        "set LAGLINE_CUPTI to the libcupti.so of CUDA 12 or 13"};
  }
  if (static_cast<int>(version / 10000) > driver.version / 1000) {
    return {Message::of("%s needs a driver for CUDA %u, and this one is for CUDA %d", path,
                        version / 10000, driver.version / 1000),
            "set LAGLINE_CUPTI to the libcupti.so of the driver's CUDA version"};
  }
  bind(result_string, "cuptiGetResultString");
  bind(subscribe, "cuptiSubscribe");
  bind(unsubscribe, "cuptiUnsubscribe");
  bind(enable_callback, "cuptiEnableCallback");
  bind(enable_domain, "cuptiEnableDomain");
  bind(callback_name, "cuptiGetCallbackName");
  bind(device_of, "cuptiGetDeviceId");
  bind(set_attribute, "cuptiActivitySetAttribute");
  bind(set_clock, "cuptiActivityRegisterTimestampCallback");
  bind(set_buffer_callbacks, "cuptiActivityRegisterCallbacks");
  bind(enable, "cuptiActivityEnable");
  bind(disable, "cuptiActivityDisable");
  bind(flush, "cuptiActivityFlushAll");
  bind(set_flush_period, "cuptiActivityFlushPeriod");
  bind(next_record, "cuptiActivityGetNextRecord");
  bind(dropped_records, "cuptiActivityGetNumDroppedRecords");
  if (bind.missing != nullptr) return {Message::of("%s lacks %s", path, bind.missing)};
  return {};
}

Problem Cupti::explain(const char* action, Status status) const {
  switch (status) {
    case kCuptiMultipleSubscribers:
      return {Message::of("another profiler in the process already uses CUPTI"),
              "run without it, or pass --no-cuda"};
    case kCuptiInsufficientPrivileges:
    case kCuptiVirtualPrivileges:
      return {Message::of("the driver does not permit this user to %s", action),
              "have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0"};
    case kCuptiHardwareBusy:
      return {Message::of("another process holds the GPU's counters"),
              "stop the other profiler, or pause DCGM with `dcgmi profile --pause`"};
    default:
      const char* name = nullptr;
      if (result_string(status, &name) != 0 || name == nullptr) name = "an unknown error";
      return {Message::of("CUPTI could not %s (%s)", action, name)};
  }
}

Problem Nvml::open() {
  Binder bind{open_library("libnvidia-ml.so.1", "LAGLINE_NVML")};
  if (bind.library == nullptr) {
    return {Message::of("no NVML (%s)", dlerror()),
            "set LAGLINE_NVML to the driver's libnvidia-ml.so.1"};
  }
  Status (*init)() = nullptr;
  bind(init, "nvmlInit_v2");
  bind(error_string, "nvmlErrorString");
  bind(device_by_uuid, "nvmlDeviceGetHandleByUUID");
  bind(clock, "nvmlDeviceGetClockInfo");
  bind(throttle_reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
  bind(processes, "nvmlDeviceGetComputeRunningProcesses_v3");
  bind(process_use, "nvmlDeviceGetProcessUtilization");
  if (bind.missing != nullptr) return {Message::of("NVML lacks %s", bind.missing)};
  bind(mps_clients, "nvmlDeviceGetMPSComputeRunningProcesses_v3");
  bind(whole_device_of, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
  if (const Status status = init()) {
    return {Message::of("NVML could not start (%s)", error_string(status))};
  }
  return {};
}

}  // namespace lagline::nvidia

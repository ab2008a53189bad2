// Opens the CUDA driver, CUPTI and NVML at run time. The probe, the observer and `lagline doctor`
// share this folder, so that all find the same libraries and give the same reasons. It is guest
// code.
#pragma once

#include <dlfcn.h>

#include "probes/cuda/nvidia/cupti_abi.h"
#include "probes/cuda/nvidia/message.h"

namespace lagline::nvidia {

/// Looks up a library's functions and remembers the first that it lacks.
struct Binder {
  void* library;
  const char* missing = nullptr;

  template <class Function>
  void operator()(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr && missing == nullptr) missing = name;
  }
};

struct DeviceFacts {
  char name[96] = {};
  /// As NVML and nvidia-smi spell it, but for a MIG instance they write MIG in place of GPU.
  char uuid[48] = {};
  int sm = 0;
  int multiprocessors = 0;
  size_t memory_bytes = 0;
};

struct Driver {
  /// 13000 for CUDA 13.0.
  int version;
  Status (*init)(unsigned flags);
  Status (*error_name)(Status, const char**);
  Status (*device_count)(int*);
  Status (*device_name)(char*, int length, int device);
  Status (*device_uuid)(uint8_t*, int device);
  Status (*device_attribute)(int*, DeviceAttribute, int device);
  Status (*device_memory)(size_t*, int device);
  Status (*retain_primary_context)(Context*, int device);
  Status (*push_context)(Context);
  Status (*pop_context)(Context*);
  Status (*synchronize)();
  Status (*stream_is_capturing)(StreamHandle, int* status);

  Problem open();
  const char* explain(Status status) const;
  DeviceFacts describe(int device) const;
};

struct Cupti {
  using Subscriber = struct OpaqueSubscriber*;
  using Callback = void (*)(void*, CallbackDomain, uint32_t id, const void* data);
  using BufferRequested = void (*)(uint8_t** buffer, size_t* bytes, size_t* max_records);
  using BufferCompleted = void (*)(Context, uint32_t, uint8_t* buffer, size_t, size_t used_bytes);

  void* library;
  const char* path;
  uint32_t version;
  Status (*result_string)(Status, const char**);
  Status (*subscribe)(Subscriber*, Callback, void*);
  Status (*unsubscribe)(Subscriber);
  Status (*enable_callback)(uint32_t on, Subscriber, CallbackDomain, uint32_t id);
  Status (*enable_domain)(uint32_t on, Subscriber, CallbackDomain);
  Status (*callback_name)(CallbackDomain, uint32_t id, const char**);
  Status (*device_of)(Context, uint32_t*);
  Status (*set_attribute)(uint32_t, size_t* bytes, void* value);
  Status (*set_clock)(uint64_t (*)());
  Status (*set_buffer_callbacks)(BufferRequested, BufferCompleted);
  Status (*enable)(ActivityKind);
  Status (*disable)(ActivityKind);
  Status (*flush)(uint32_t flags);
  Status (*set_flush_period)(uint32_t ms);
  Status (*next_record)(uint8_t* buffer, size_t used_bytes, const ActivityKind** record);
  Status (*dropped_records)(Context, uint32_t stream, size_t*);

  /// Takes `given`, else the copy already loaded, $LAGLINE_CUPTI, a toolkit's, or the loader's.
  Problem open(const Driver& driver, void* given = nullptr);
  /// What it means that `action`, such as "trace kernels", failed with `status`.
  Problem explain(const char* action, Status status) const;
};

struct Nvml {
  using Device = struct OpaqueNvmlDevice*;
  struct Process {
    uint32_t pid;
    uint64_t used_bytes;
    uint32_t instance_ids[2];
  };
  struct ProcessUse {
    uint32_t pid;
    uint64_t unix_us;
    uint32_t sm_percent;
    uint32_t other_percents[3];
  };
  static constexpr int kSmClock = 1;

  const char* (*error_string)(Status);
  Status (*device_by_uuid)(const char*, Device*);
  Status (*clock)(Device, int type, uint32_t* mhz);
  Status (*throttle_reasons)(Device, uint64_t*);
  Status (*processes)(Device, uint32_t* count, Process*);
  Status (*process_use)(Device, ProcessUse*, uint32_t* count, uint64_t since_unix_us);
  /// These may be null.
  Status (*mps_clients)(Device, uint32_t* count, Process*);
  Status (*whole_device_of)(Device instance, Device*);

  /// Also initialises it.
  Problem open();
};

}  // namespace lagline::nvidia

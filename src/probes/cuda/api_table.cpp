#include "probes/cuda/api_table.h"

#include "probes/cuda/window.h"

namespace lagline::cuda {
namespace {

using nvidia::kCallbackIds;

constexpr nvidia::CallbackDomain kApiDomains[] = {nvidia::kDriverApi, nvidia::kRuntimeApi};

struct ApiRule {
  /// Separated by spaces. One that ends in * is a prefix.
  std::string_view names;
  ApiKind kind;
  Role role;
  uint8_t bytes_word = 0;
};

/// The first rule that fits applies. Calls that only read or set state are left out: there are
/// many, and each callback costs time.
constexpr ApiRule kApiRules[] = {
    {"cuLaunchKernel cuLaunchCooperativeKernel", ApiKind::launch, Role::local},
    {"cuLaunchKernelEx", ApiKind::launch_with_config, Role::local},
    {"cudaLaunchKernel* cudaLaunchCooperativeKernel* cuLaunch cuLaunchGrid*", ApiKind::submit,
     Role::local},
    {"cudaGraphLaunch cuGraphLaunch", ApiKind::graph_launch, Role::local},
    {"cudaMemcpy cudaMemcpyToSymbol cudaMemcpyFromSymbol cudaMemset cuMemcpy cuMemcpyHtoD "
     "cuMemcpyDtoH cuMemcpyDtoD cuMemsetD8",
     ApiKind::submit, Role::device, 2},
    {"cudaMemcpyAsync cudaMemcpyToSymbolAsync cudaMemcpyFromSymbolAsync cudaMemsetAsync "
     "cuMemcpyAsync cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync cuMemsetD8Async",
     ApiKind::submit, Role::device, 2},
    {"cudaMemcpyPeer cudaMemcpyPeerAsync cuMemcpyPeer cuMemcpyPeerAsync", ApiKind::submit,
     Role::device, 4},
    {"cudaMemcpy* cudaMemset* cuMemcpy* cuMemset*", ApiKind::submit, Role::device},
    {"cudaDeviceSynchronize cudaStreamSynchronize cudaEventSynchronize cudaThreadSynchronize "
     "cuCtxSynchronize cuStreamSynchronize cuEventSynchronize",
     ApiKind::plain, Role::device},
    {"cudaStreamQuery cudaEventQuery cuStreamQuery cuEventQuery", ApiKind::query, Role::device},
    {"cudaMalloc cudaMallocHost cudaHostAlloc cudaHostRegister cudaMallocManaged cudaMallocAsync "
     "cudaMallocFromPoolAsync cuMemAlloc cuMemAllocHost cuMemHostAlloc cuMemHostRegister "
     "cuMemAllocManaged cuMemAllocAsync cuMemAllocFromPoolAsync cuMemCreate",
     ApiKind::plain, Role::local, 1},
    {"cudaFree cudaFreeHost cudaFreeArray cudaDeviceReset cuMemFree cuMemFreeHost", ApiKind::plain,
     Role::device},
    {"cudaMalloc* cuMemAllocPitch cudaFreeAsync cuMemFreeAsync cuMemRelease cudaHostUnregister "
     "cudaMemPrefetchAsync cudaGraphInstantiate* cuModuleLoad* cuCtxCreate "
     "cuDevicePrimaryCtxRetain cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop",
     ApiKind::plain, Role::local},
    {"cuGraphInstantiate*", ApiKind::instantiate, Role::local},
    {"cuGraphExecUpdate", ApiKind::update_graph, Role::local},
    {"cuModuleUnload cuLibraryUnload", ApiKind::unload, Role::local},
    {"cuStreamBeginCapture*", ApiKind::begin_capture, Role::local},
    {"cuStreamEndCapture", ApiKind::end_capture, Role::local},
    {"cudaStreamBeginCapture* cudaStreamEndCapture", ApiKind::plain, Role::local},
};
constexpr ApiRule kTriggerRule = {"", ApiKind::plain, Role::local};

ApiFunction* api_functions;

ApiFunction& api_slot(nvidia::CallbackDomain domain, uint32_t id) {
  return api_functions[(domain == nvidia::kRuntimeApi ? kCallbackIds : 0) + id];
}

/// "__cudaLaunchKernel_ptsz_v13000" is the program's cudaLaunchKernel.
std::string_view plain_name(std::string_view name) {
  while (name.starts_with('_')) name.remove_prefix(1);
  return take_until(name, '_');
}

const ApiRule* find_rule(std::string_view name) {
  for (const ApiRule& rule : kApiRules) {
    for (std::string_view rest = rule.names; !rest.empty();) {
      std::string_view pattern = take_until(rest, ' ');
      if (pattern == name ||
          (pattern.ends_with('*') && name.starts_with(take_until(pattern, '*')))) {
        return &rule;
      }
    }
  }
  return window_depends_on_call(name) ? &kTriggerRule : nullptr;
}

}  // namespace

bool build_api_table() {
  api_functions = reserve_array<ApiFunction>(std::size(kApiDomains) * kCallbackIds);
  if (api_functions == nullptr) return false;
  for (const nvidia::CallbackDomain domain : kApiDomains) {
    for (uint32_t id = 1; id < kCallbackIds; ++id) {
      const char* text = nullptr;
      if (cupti.callback_name(domain, id, &text) != 0 || text == nullptr) continue;
      const std::string_view name = plain_name(text);
      const ApiRule* rule = find_rule(name);
      ApiFunction& function = api_slot(domain, id);
      function.exists = true;
      if (rule == nullptr) continue;
      function.name = &recorder::intern(Domain::cuda, rule->role, name);
      function.kind = rule->kind;
      function.bytes_word = rule->bytes_word;
      function.waits = rule->role == Role::device && !name.ends_with("Async");
      function.copies = name.find("Memcpy") != name.npos;
      function.transfers = function.copies || name.find("Memset") != name.npos;
      function.per_thread_stream = std::strstr(text, "_pt") != nullptr;
    }
  }
  return true;
}

ApiFunction* find_api_function(nvidia::CallbackDomain domain, uint32_t id) {
  if (id >= kCallbackIds) return nullptr;
  ApiFunction& function = api_slot(domain, id);
  return function.name != nullptr ? &function : nullptr;
}

bool is_api_function(nvidia::CallbackDomain domain, uint32_t id) {
  return is_api(domain) && id < kCallbackIds && api_slot(domain, id).exists;
}

void enable_api_callbacks(nvidia::Cupti::Subscriber subscriber, bool on) {
  for (const nvidia::CallbackDomain domain : kApiDomains) {
    for (uint32_t id = 1; id < kCallbackIds; ++id) {
      if (find_api_function(domain, id) != nullptr) {
        cupti.enable_callback(on ? 1 : 0, subscriber, domain, id);
      }
    }
  }
}

}  // namespace lagline::cuda

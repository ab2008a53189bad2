// Holds what src/probes/cuda/nvidia states against NVIDIA's headers. It passes if it compiles.
#include <cupti.h>

#include "probes/cuda/nvidia/libraries.h"
#include "probes/cuda/nvidia/nvtx_abi.h"
#include "probes/cuda/nvidia/profiler_abi.h"

using namespace lagline::nvidia;

#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))
#define SAME_PLACE(Ours, our_field, Theirs, their_field) \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field))
#define SAME_FIELD(Ours, our_field, Theirs, their_field) \
  SAME_PLACE(Ours, our_field, Theirs, their_field);      \
  static_assert(sizeof(Ours::our_field) == sizeof(Theirs::their_field))

SAME_VALUE(kCudaNoDevice, CUDA_ERROR_NO_DEVICE);
SAME_VALUE(kCudaNotReady, CUDA_ERROR_NOT_READY);
SAME_VALUE(kCudaNotReady, cudaErrorNotReady);
SAME_VALUE(kCuptiNotInitialized, CUPTI_ERROR_NOT_INITIALIZED);
SAME_VALUE(kCuptiHardwareBusy, CUPTI_ERROR_HARDWARE_BUSY);
SAME_VALUE(kCuptiInsufficientPrivileges, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
SAME_VALUE(kCuptiMultipleSubscribers, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME_VALUE(kCuptiVirtualPrivileges, CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES);
SAME_VALUE(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(kDriverApi, CUPTI_CB_DOMAIN_DRIVER_API);
SAME_VALUE(kRuntimeApi, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME_VALUE(kResources, CUPTI_CB_DOMAIN_RESOURCE);
SAME_VALUE(kContextDestroyStarting, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
SAME_VALUE(kCopyActivity, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME_VALUE(kMemsetActivity, CUPTI_ACTIVITY_KIND_MEMSET);
SAME_VALUE(kDriverActivity, CUPTI_ACTIVITY_KIND_DRIVER);
SAME_VALUE(kRuntimeActivity, CUPTI_ACTIVITY_KIND_RUNTIME);
SAME_VALUE(kKernelActivity, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME_VALUE(kPeerCopyActivity, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME_VALUE(kJitActivity, CUPTI_ACTIVITY_KIND_JIT);
SAME_VALUE(kPerThreadBuffersAttribute, CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
SAME_VALUE(kForcedFlush, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME_VALUE(kJitCacheLoad, CUPTI_ACTIVITY_JIT_OPERATION_CACHE_LOAD);
SAME_VALUE(kJitCompile, CUPTI_ACTIVITY_JIT_OPERATION_COMPILE);

SAME_FIELD(ApiCallback, is_exit, CUpti_CallbackData, callbackSite);
SAME_PLACE(ApiCallback, parameters, CUpti_CallbackData, functionParams);
SAME_PLACE(ApiCallback, result, CUpti_CallbackData, functionReturnValue);
SAME_PLACE(ApiCallback, symbol, CUpti_CallbackData, symbolName);
SAME_PLACE(ApiCallback, context, CUpti_CallbackData, context);
SAME_FIELD(ApiCallback, context_id, CUpti_CallbackData, contextUid);
SAME_FIELD(ApiCallback, correlation, CUpti_CallbackData, correlationId);
SAME_PLACE(ResourceCallback, context, CUpti_ResourceData, context);

SAME_PLACE(LaunchShape, block, CUlaunchConfig, blockDimX);
SAME_FIELD(LaunchShape, dynamic_shared_bytes, CUlaunchConfig, sharedMemBytes);
SAME_PLACE(LaunchShape, stream, CUlaunchConfig, hStream);
SAME_VALUE(offsetof(cuLaunchKernel_params, gridDimX), 8);
SAME_VALUE(offsetof(cuLaunchKernel_params, hStream), 8 + offsetof(LaunchShape, stream));
SAME_VALUE(offsetof(cuLaunchCooperativeKernel_params, hStream), 8 + offsetof(LaunchShape, stream));
SAME_VALUE(offsetof(cuLaunchKernelEx_params, config), 0);

// The words that hold sizes, in api_table.cpp.
SAME_VALUE(offsetof(cudaMemcpy_v3020_params, count), 2 * 8);
SAME_VALUE(offsetof(cudaMemcpyToSymbolAsync_v3020_params, count), 2 * 8);
SAME_VALUE(offsetof(cudaMemcpyFromSymbol_v3020_params, count), 2 * 8);
SAME_VALUE(offsetof(cudaMemsetAsync_v3020_params, count), 2 * 8);
SAME_VALUE(offsetof(cuMemcpyHtoD_v2_params, ByteCount), 2 * 8);
SAME_VALUE(offsetof(cuMemsetD8_v2_params, N), 2 * 8);
SAME_VALUE(offsetof(cudaMemcpyPeer_v4000_params, count), 4 * 8);
SAME_VALUE(offsetof(cuMemcpyPeer_params, ByteCount), 4 * 8);
SAME_VALUE(offsetof(cudaMalloc_v3020_params, size), 8);
SAME_VALUE(offsetof(cudaHostRegister_v4000_params, size), 8);
SAME_VALUE(offsetof(cudaMallocFromPoolAsync_v11020_params, size), 8);
SAME_VALUE(offsetof(cuMemAlloc_v2_params, bytesize), 8);
SAME_VALUE(offsetof(cuMemCreate_params, size), 8);

template <class Theirs>
struct SameKernel {
  SAME_FIELD(KernelActivity, registers, Theirs, registersPerThread);
  SAME_FIELD(KernelActivity, start, Theirs, start);
  SAME_FIELD(KernelActivity, end, Theirs, end);
  SAME_FIELD(KernelActivity, device, Theirs, deviceId);
  SAME_FIELD(KernelActivity, stream, Theirs, streamId);
  SAME_PLACE(KernelActivity, grid, Theirs, gridX);
  SAME_PLACE(KernelActivity, block, Theirs, blockX);
  SAME_FIELD(KernelActivity, static_shared_bytes, Theirs, staticSharedMemory);
  SAME_FIELD(KernelActivity, dynamic_shared_bytes, Theirs, dynamicSharedMemory);
  SAME_FIELD(KernelActivity, local_bytes_per_thread, Theirs, localMemoryPerThread);
  SAME_FIELD(KernelActivity, correlation, Theirs, correlationId);
  SAME_PLACE(KernelActivity, name, Theirs, name);
};

template <class Theirs>
struct SameTransfer {
  SAME_FIELD(TransferActivity, bytes, Theirs, bytes);
  SAME_FIELD(TransferActivity, start, Theirs, start);
  SAME_FIELD(TransferActivity, end, Theirs, end);
  SAME_FIELD(TransferActivity, device, Theirs, deviceId);
  SAME_FIELD(TransferActivity, stream, Theirs, streamId);
};

template struct SameKernel<CUpti_ActivityKernel9>;
template struct SameTransfer<CUpti_ActivityMemcpy5>;
template struct SameTransfer<CUpti_ActivityMemset4>;
template struct SameTransfer<CUpti_ActivityMemcpyPtoP4>;
#if CUPTI_API_VERSION >= 130000
template struct SameKernel<CUpti_ActivityKernel10>;
template struct SameTransfer<CUpti_ActivityMemcpy6>;
SAME_FIELD(TransferActivity, correlation, CUpti_ActivityMemcpy6, correlationId);
#endif
SAME_FIELD(TransferActivity, direction, CUpti_ActivityMemcpy5, copyKind);
SAME_FIELD(TransferActivity, source_memory, CUpti_ActivityMemcpy5, srcKind);
SAME_FIELD(TransferActivity, target_memory, CUpti_ActivityMemcpy5, dstKind);
static_assert(kPageableMemory == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME_FIELD(TransferActivity, correlation, CUpti_ActivityMemcpy5, correlationId);
SAME_FIELD(TransferActivity, correlation, CUpti_ActivityMemset4, correlationId);
SAME_FIELD(TransferActivity, peer_correlation, CUpti_ActivityMemcpyPtoP4, correlationId);
SAME_FIELD(JitActivity, operation, CUpti_ActivityJit2, jitOperationType);
SAME_FIELD(JitActivity, start, CUpti_ActivityJit2, start);
SAME_FIELD(JitActivity, end, CUpti_ActivityJit2, end);

#if __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/// Fields are in NVIDIA's order, so the block's size and the place of its last field settle it.
#define SAME_BLOCK(Ours, our_last, Theirs, their_last)  \
  SAME_VALUE(Ours().size, Theirs##_Params_STRUCT_SIZE); \
  SAME_VALUE(offsetof(Ours, fields.our_last), offsetof(Theirs##_Params, their_last))

SAME_VALUE(kUserRange, CUPTI_UserRange);
SAME_VALUE(kUserReplay, CUPTI_UserReplay);
SAME_VALUE(kMetricTypes, CUPTI_METRIC_TYPE__COUNT);
SAME_VALUE(InitializeParameters().size, CUpti_Profiler_Initialize_Params_STRUCT_SIZE);
SAME_BLOCK(Parameters<ChipName>, chip, CUpti_Device_GetChipName, pChipName);
SAME_BLOCK(Parameters<CounterAvailability>, image, CUpti_Profiler_GetCounterAvailability,
           pCounterAvailabilityImage);
SAME_BLOCK(Parameters<HostInitialize>, host, CUpti_Profiler_Host_Initialize, pHostObject);
SAME_BLOCK(Parameters<HostOnly>, host, CUpti_Profiler_Host_Deinitialize, pHostObject);
SAME_BLOCK(Parameters<HostMetrics>, count, CUpti_Profiler_Host_ConfigAddMetrics, numMetrics);
SAME_BLOCK(Parameters<HostBaseMetrics>, count, CUpti_Profiler_Host_GetBaseMetrics, numMetrics);
SAME_BLOCK(Parameters<HostSubMetrics>, suffixes, CUpti_Profiler_Host_GetSubMetrics, ppSubMetrics);
SAME_BLOCK(MetricPropertiesParameters, type, CUpti_Profiler_Host_GetMetricProperties, metricType);
SAME_BLOCK(Parameters<HostImageSize>, image_bytes, CUpti_Profiler_Host_GetConfigImageSize,
           configImageSize);
SAME_BLOCK(Parameters<HostImage>, image, CUpti_Profiler_Host_GetConfigImage, pConfigImage);
SAME_BLOCK(Parameters<HostPasses>, passes, CUpti_Profiler_Host_GetNumOfPasses, numOfPasses);
SAME_BLOCK(Parameters<HostEvaluate>, values, CUpti_Profiler_Host_EvaluateToGpuValues,
           pMetricValues);
SAME_BLOCK(Parameters<RangeEnable>, profiler, CUpti_RangeProfiler_Enable, pRangeProfilerObject);
SAME_BLOCK(Parameters<RangeOnly>, profiler, CUpti_RangeProfiler_Disable, pRangeProfilerObject);
SAME_BLOCK(Parameters<RangeOnly>, profiler, CUpti_RangeProfiler_Start, pRangeProfilerObject);
SAME_BLOCK(Parameters<RangeOnly>, profiler, CUpti_RangeProfiler_PopRange, pRangeProfilerObject);
SAME_BLOCK(Parameters<RangeDataSize>, data_bytes, CUpti_RangeProfiler_GetCounterDataSize,
           counterDataSize);
SAME_BLOCK(Parameters<RangeDataImage>, data, CUpti_RangeProfiler_CounterDataImage_Initialize,
           pCounterData);
SAME_BLOCK(RangeConfigParameters, target_nesting_level, CUpti_RangeProfiler_SetConfig,
           targetNestingLevel);
SAME_BLOCK(Parameters<RangePush>, name, CUpti_RangeProfiler_PushRange, pRangeName);
SAME_BLOCK(RangeStopParameters, all_passes_submitted, CUpti_RangeProfiler_Stop, isAllPassSubmitted);
SAME_BLOCK(Parameters<RangeDecode>, dropped_ranges, CUpti_RangeProfiler_DecodeData,
           numOfRangeDropped);
#endif

#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>

SAME_VALUE(kNvtxCore, NVTX_CB_MODULE_CORE);
SAME_VALUE(kNvtxDomains, NVTX_CB_MODULE_CORE2);
SAME_VALUE(kNvtxCallbackTable, NVTX_ETID_CALLBACKS);
SAME_VALUE(kRangePop, NVTX_CBID_CORE_RangePop);
SAME_VALUE(kDomainRangePop, NVTX_CBID_CORE2_DomainRangePop);
SAME_VALUE(kDomainCreateW, NVTX_CBID_CORE2_DomainCreateW);
SAME_VALUE(kRegisteredMessage, NVTX_MESSAGE_TYPE_REGISTERED);
SAME_VALUE(kExtendedPayload, NVTX_PAYLOAD_TYPE_EXT);
SAME_VALUE(sizeof(NvtxAttributes), sizeof(nvtxEventAttributes_t));
SAME_FIELD(NvtxAttributes, payload_type, nvtxEventAttributes_t, payloadType);
SAME_PLACE(NvtxAttributes, payloads, nvtxEventAttributes_t, payload);
SAME_PLACE(NvtxAttributes, message, nvtxEventAttributes_t, message);
SAME_VALUE(kNvtxPayloadExtension, NVTX_EXT_PAYLOAD_MODULEID);
SAME_VALUE(kRangePushPayload, NVTX3EXT_CBID_nvtxRangePushPayload);
SAME_VALUE(kRangePopPayload, NVTX3EXT_CBID_nvtxRangePopPayload);
SAME_VALUE(kRangeEndPayload, NVTX3EXT_CBID_nvtxRangeEndPayload);
SAME_FIELD(NvtxExtension, module, nvtxExtModuleInfo_t, moduleId);
SAME_PLACE(NvtxExtension, segments, nvtxExtModuleInfo_t, segments);
SAME_PLACE(NvtxExtension::Segment, slots, nvtxExtModuleSegment_t, functionSlots);
SAME_PLACE(NvtxPayload, data, nvtxPayloadData_t, payload);
#endif

#if __has_include(<nvml.h>)
#include <nvml.h>

SAME_VALUE(Nvml::kSmClock, NVML_CLOCK_SM);
SAME_VALUE(sizeof(Nvml::Process), sizeof(nvmlProcessInfo_t));
SAME_FIELD(Nvml::Process, used_bytes, nvmlProcessInfo_t, usedGpuMemory);
SAME_VALUE(sizeof(Nvml::ProcessUse), sizeof(nvmlProcessUtilizationSample_t));
SAME_FIELD(Nvml::ProcessUse, sm_percent, nvmlProcessUtilizationSample_t, smUtil);
#endif

// The few facts of NVTX's tool interface that the probe relies on. See cupti_abi.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lagline::nvidia {

enum NvtxModule : uint32_t { kNvtxCore = 1, kNvtxDomains = 5 };
inline constexpr uint32_t kNvtxCallbackTable = 1;

/// Places in kNvtxCore's table.
enum NvtxCoreFunction : uint32_t {
  kMarkEx = 1,
  kMarkA,
  kMarkW,
  kRangeStartEx,
  kRangeStartA,
  kRangeStartW,
  kRangeEnd,
  kRangePushEx,
  kRangePushA,
  kRangePushW,
  kRangePop,
};

/// Places in kNvtxDomains' table.
enum NvtxDomainFunction : uint32_t {
  kDomainMarkEx = 1,
  kDomainRangeStartEx,
  kDomainRangeEnd,
  kDomainRangePushEx,
  kDomainRangePop,
  kDomainRegisterStringA = 10,
  kDomainRegisterStringW,
  kDomainCreateA,
  kDomainCreateW,
};

using NvtxFunction = void (*)();

struct NvtxCallbackTable {
  size_t size;
  int (*function_table)(NvtxModule, NvtxFunction*** slots, unsigned* count);
};

/// Extensions have a table of their own. That for payloads has functions that begin and end ranges.
inline constexpr uint16_t kNvtxPayloadExtension = 2;
enum NvtxPayloadFunction : uint32_t {
  kRangePushPayload = 3,
  kRangePopPayload = 4,
  kRangeEndPayload = 6,
};

struct NvtxExtension {
  struct Segment {
    size_t id;
    size_t count;
    NvtxFunction* slots;
  };

  uint16_t nvtx_version;
  uint16_t size;
  uint16_t module;
  uint16_t compatibility;
  size_t segment_count;
  const Segment* segments;
};

enum NvtxMessageType : int32_t { kAsciiMessage = 1, kWideMessage, kRegisteredMessage };
inline constexpr auto kExtendedPayload = static_cast<int32_t>(0xDFBD0009);

struct NvtxPayload {
  uint64_t schema;
  size_t bytes;
  const void* data;
};

struct NvtxAttributes {
  uint16_t version;
  uint16_t size;
  uint32_t category_and_color[3];
  int32_t payload_type;
  int32_t payload_count;
  /// Only if the type is kExtendedPayload.
  const NvtxPayload* payloads;
  NvtxMessageType message_type;
  const void* message;
};

}  // namespace lagline::nvidia

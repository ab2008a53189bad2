// NVTX's way in. Pushed ranges become regions; started ranges and marks are counted. It needs
// neither CUPTI nor a GPU.
#include <cwchar>

#include "probes/cuda/counters.h"
#include "probes/cuda/nccl.h"
#include "probes/cuda/utf8.h"
#include "probes/cuda/window.h"

namespace lagline::cuda {
namespace {

using nvidia::NvtxAttributes;
using recorder::Caller;
using recorder::Name;

/// A domain's handle is its name, as is a registered string's.
using NvtxHandle = const Name*;

constexpr uint32_t kTrackedDepth = 64;
constexpr uint32_t kMaxStartedRanges = 4096;

struct PushedRanges {
  uint32_t depth;
  /// A bit for each depth at which the range's end may close the counters' window.
  uint64_t ending_window;
};

struct StartedRange {
  std::atomic<uint64_t> id;
  const Name* name;
  Time begin;
};

__thread PushedRanges pushed_ranges;
constinit StartedRange started_ranges[kMaxStartedRanges] = {};
std::atomic<uint64_t> ranges_started;

const Name& label_of(std::string_view text) {
  return recorder::intern(Domain::nvtx, Role::region, text.empty() ? "(unnamed)" : text);
}

const Name& label_of(const char* text) {
  return label_of(std::string_view(text != nullptr ? text : ""));
}

const Name& label_of(const wchar_t* wide) {
  char text[1024];
  size_t length = 0;
  for (; wide != nullptr && *wide != 0 && length + kLongestUtf8 <= sizeof text; ++wide) {
    length += put_utf8(static_cast<uint32_t>(*wide), text + length);
  }
  return label_of(std::string_view(text, length));
}

bool is_whole(const NvtxAttributes* attributes) {
  return attributes != nullptr && attributes->size >= sizeof *attributes;
}

const Name& label_of(const NvtxAttributes* attributes) {
  if (!is_whole(attributes) || attributes->message == nullptr) return label_of("");
  switch (attributes->message_type) {
    case nvidia::kAsciiMessage:
      return label_of(static_cast<const char*>(attributes->message));
    case nvidia::kWideMessage:
      return label_of(static_cast<const wchar_t*>(attributes->message));
    case nvidia::kRegisteredMessage:
      return *static_cast<NvtxHandle>(attributes->message);
  }
  return label_of("");
}

bool is_nccl(NvtxHandle domain) { return domain != nullptr && domain->text == "NCCL"; }

int push_range(const Name& label, Caller caller) {
  PushedRanges& ranges = pushed_ranges;
  if (ranges.depth < kTrackedDepth && window_ends_with(Trigger::range, label.text)) {
    ranges.ending_window |= uint64_t{1} << ranges.depth;
  }
  window_event_begins(Trigger::range, label.text);
  recorder::begin_region(label, caller);
  return static_cast<int>(ranges.depth++);
}

int pop_range(Caller caller) {
  const KeepErrno kept;
  PushedRanges& ranges = pushed_ranges;
  if (ranges.depth == 0) {
    recorder::note("an NVTX range was popped that its thread had not pushed");
    return -1;
  }
  --ranges.depth;
  recorder::end_region(Domain::nvtx, Role::region, caller);
  if (ranges.depth < kTrackedDepth && (ranges.ending_window >> ranges.depth & 1) != 0) {
    ranges.ending_window ^= uint64_t{1} << ranges.depth;
    if (count_window_ending()) close_counters();
  }
  return static_cast<int>(ranges.depth);
}

uint64_t start_range(const Name& label) {
  window_event_begins(Trigger::range, label.text);
  for (uint32_t tries = 0; tries < kMaxStartedRanges / 16; ++tries) {
    const uint64_t id = ++ranges_started;
    StartedRange& range = started_ranges[id % kMaxStartedRanges];
    uint64_t vacant = 0;
    if (!range.id.compare_exchange_strong(vacant, id)) continue;
    range.name = &label;
    range.begin = recorder::ticks();
    return id;
  }
  recorder::note("too many NVTX ranges were open at once: some are counted with no time");
  recorder::add_counted(label);
  return 0;
}

void end_range(uint64_t id) {
  const KeepErrno kept;
  StartedRange& range = started_ranges[id % kMaxStartedRanges];
  const Name* label = range.name;
  const Time begin = range.begin;
  if (id == 0 || !range.id.compare_exchange_strong(id, 0)) return;
  recorder::add_counted(*label, 0, recorder::ticks() - begin);
  if (window_event_ends(Trigger::range, label->text)) close_counters();
}

// What NVTX calls. `Text` is const char*, const wchar_t* or const NvtxAttributes*.

template <class Text>
void nvtx_mark(Text text) {
  const Name& label = label_of(text);
  recorder::add_counted(label);
  window_event_begins(Trigger::range, label.text);
  if (window_event_ends(Trigger::range, label.text)) close_counters();
}

template <class Text>
uint64_t nvtx_start(Text text) {
  return start_range(label_of(text));
}

template <class Text>
int nvtx_push(Text text) {
  return push_range(label_of(text), LAGLINE_CALLER());
}

int nvtx_pop() { return pop_range(LAGLINE_CALLER()); }

template <class Text>
NvtxHandle nvtx_create_domain(Text text) {
  return &label_of(text);
}

template <class Text>
NvtxHandle nvtx_register(NvtxHandle, Text text) {
  return &label_of(text);
}

void nvtx_domain_mark(NvtxHandle, const NvtxAttributes* attributes) { nvtx_mark(attributes); }

uint64_t nvtx_domain_start(NvtxHandle, const NvtxAttributes* attributes) {
  return nvtx_start(attributes);
}

void nvtx_domain_end(NvtxHandle, uint64_t id) { end_range(id); }

int nvtx_domain_push(NvtxHandle domain, const NvtxAttributes* attributes) {
  if (!is_nccl(domain)) return push_range(label_of(attributes), LAGLINE_CALLER());
  begin_nccl_call(label_of(attributes).text, is_whole(attributes) ? *attributes : NvtxAttributes{},
                  LAGLINE_CALLER());
  return 0;
}

int nvtx_domain_pop(NvtxHandle domain) {
  if (!is_nccl(domain)) return pop_range(LAGLINE_CALLER());
  end_nccl_call();
  return 0;
}

/// Its name is somewhere in the payload, which is not read.
int nvtx_payload_push(NvtxHandle domain) { return nvtx_domain_push(domain, nullptr); }

/// One module's function pointers, in one copy of NVTX.
class NvtxSlots {
 public:
  NvtxSlots(const nvidia::NvtxCallbackTable& table, nvidia::NvtxModule module) {
    if (table.function_table(module, &slots_, &count_) == 0) slots_ = nullptr;
  }

  template <class Function>
  void set(uint32_t place, Function* function) {
    if (slots_ == nullptr || place > count_ || slots_[place] == nullptr) return;
    *slots_[place] = reinterpret_cast<nvidia::NvtxFunction>(function);
  }

 private:
  nvidia::NvtxFunction** slots_ = nullptr;
  /// The highest place, as NVTX counts.
  unsigned count_ = 0;
};

void fill_nvtx_slots(const nvidia::NvtxCallbackTable& table) {
  using namespace nvidia;
  NvtxSlots core(table, kNvtxCore);
  core.set(kMarkEx, nvtx_mark<const NvtxAttributes*>);
  core.set(kMarkA, nvtx_mark<const char*>);
  core.set(kMarkW, nvtx_mark<const wchar_t*>);
  core.set(kRangeStartEx, nvtx_start<const NvtxAttributes*>);
  core.set(kRangeStartA, nvtx_start<const char*>);
  core.set(kRangeStartW, nvtx_start<const wchar_t*>);
  core.set(kRangeEnd, end_range);
  core.set(kRangePushEx, nvtx_push<const NvtxAttributes*>);
  core.set(kRangePushA, nvtx_push<const char*>);
  core.set(kRangePushW, nvtx_push<const wchar_t*>);
  core.set(kRangePop, nvtx_pop);
  NvtxSlots domains(table, kNvtxDomains);
  domains.set(kDomainMarkEx, nvtx_domain_mark);
  domains.set(kDomainRangeStartEx, nvtx_domain_start);
  domains.set(kDomainRangeEnd, nvtx_domain_end);
  domains.set(kDomainRangePushEx, nvtx_domain_push);
  domains.set(kDomainRangePop, nvtx_domain_pop);
  domains.set(kDomainRegisterStringA, nvtx_register<const char*>);
  domains.set(kDomainRegisterStringW, nvtx_register<const wchar_t*>);
  domains.set(kDomainCreateA, nvtx_create_domain<const char*>);
  domains.set(kDomainCreateW, nvtx_create_domain<const wchar_t*>);
}

/// Each ignores the payload, which its last arguments give.
void fill_payload_slots(const nvidia::NvtxExtension::Segment& segment) {
  using nvidia::NvtxFunction;
  if (segment.count <= nvidia::kRangeEndPayload) return;
  segment.slots[nvidia::kRangePushPayload] = reinterpret_cast<NvtxFunction>(nvtx_payload_push);
  segment.slots[nvidia::kRangePopPayload] = reinterpret_cast<NvtxFunction>(nvtx_domain_pop);
  segment.slots[nvidia::kRangeEndPayload] = reinterpret_cast<NvtxFunction>(nvtx_domain_end);
}

}  // namespace
}  // namespace lagline::cuda

/// Each library's copy of NVTX calls this at its first use, if NVTX_INJECTION64_PATH names this
/// one.
LAGLINE_EXPORT int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  using namespace lagline;
  const cuda::KeepErrno kept;
  const auto* table =
      static_cast<const nvidia::NvtxCallbackTable*>(export_table(nvidia::kNvtxCallbackTable));
  // Failing would make NVTX close this library. Slots that stay unset do nothing.
  if (table == nullptr || !recorder::start() || !recorder::enabled("nvtx")) return 1;
  cuda::load_window();
  cuda::fill_nvtx_slots(*table);
  recorder::set_source("nvtx", true);
  return 1;
}

/// A range that was pushed in the usual way may be popped through an extension, as NCCL does.
LAGLINE_EXPORT int InitializeInjectionNvtxExtension(
    const lagline::nvidia::NvtxExtension* extension) {
  using namespace lagline;
  const cuda::KeepErrno kept;
  if (extension->module == nvidia::kNvtxPayloadExtension && extension->segment_count > 0 &&
      recorder::start() && recorder::enabled("nvtx")) {
    cuda::fill_payload_slots(extension->segments[0]);
  }
  return 1;
}

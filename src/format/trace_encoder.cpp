#include "format/encoder.h"
#include "format/trace_codec.h"

namespace lagline::format {
namespace {

void append_varint(uint8_t*& end, uint64_t value) {
  write_varint(value, [&end](uint8_t byte) { *end++ = byte; });
}

}  // namespace

void TraceEncoder::put(TraceColumn column, uint64_t value) { append_varint(ends_[column], value); }

void TraceEncoder::put_duration(TraceColumn low, int64_t surprise) {
  const uint64_t value = zigzag(surprise);
  const bool more = value > 0x7F;
  *ends_[low]++ = (value & 0x7F) | (more ? 0x80 : 0);
  if (more) put(static_cast<TraceColumn>(low + 1), value >> 7);
}

void TraceEncoder::put_event(const TraceEntry& entry) {
  const bool expected = model_.of_cell(model_.last_cell).successor == entry.cell;
  put(kSteps, expected ? kExpectedCell : entry.cell + uint64_t{1});

  const TraceModel::OfCell& known = model_.of_cell(entry.cell);
  // Unsigned, so that any times at all wrap as they do in the decoder.
  const uint64_t begin = entry.step.begin / unit_;
  const uint64_t end = entry.step.end / unit_;
  put_duration(kGapLow, begin - model_.last_end - known.gap);
  put_duration(kCallLow, end - begin - known.call);

  const bool own_bytes = entry.step.bytes != model_.transfer_bytes;
  const bool own_count = entry.count != 1;
  put(kSizes, (own_bytes ? 1 : 0) | (own_count ? 2 : 0));
  if (own_bytes) put(kSizes, zigzag(entry.step.bytes - known.bytes));
  if (own_count) put(kSizes, entry.count);
  model_.learn_event(entry.cell, begin, end, entry.step.bytes);
}

void TraceEncoder::put_transfer(const Envelope& envelope, const TraceEntry* completing_event) {
  put(kSteps, kTransferMark);

  const int64_t posted = envelope.posted / unit_;
  uint32_t back = 0;
  if (completing_event == nullptr || completing_event->step.begin / unit_ != posted) {
    back = 1;
    while (back < TraceModel::kPostedAtTime && model_.begin_of_recent(back) != posted) ++back;
  }

  TraceModel::OfTransfer& known = model_.of_next_transfer();
  const bool new_channel = known.kind != envelope.kind || known.peer != envelope.peer ||
                           known.group != envelope.group || known.context != envelope.context ||
                           known.tag != envelope.tag;
  put(kEnvelopes, back << 1 | (new_channel ? 1 : 0));
  if (back == TraceModel::kPostedAtTime)
    put(kEnvelopes, zigzag(static_cast<uint64_t>(posted) - model_.last_end));
  if (new_channel) {
    put(kEnvelopes, static_cast<uint64_t>(envelope.kind));
    put(kEnvelopes, zigzag(envelope.peer));
    put(kEnvelopes, envelope.group);
    put(kEnvelopes, envelope.context);
    put(kEnvelopes, zigzag(int64_t{envelope.tag} - known.tag));
  }
  put(kEnvelopes, zigzag(envelope.bytes - known.bytes));
  known = {envelope.kind,    envelope.peer, envelope.group,
           envelope.context, envelope.tag,  envelope.bytes};

  uint32_t& sequence = model_.sequence_of(known);
  put(kEnvelopes, zigzag(static_cast<int32_t>(envelope.sequence - sequence - 1)));
  sequence = envelope.sequence;
  model_.learn_transfer(envelope.bytes);
}

TraceEncoder::Parts TraceEncoder::encode(std::span<const TraceEntry> entries, uint64_t unit) {
  model_.reset();
  unit_ = unit > 0 ? static_cast<int64_t>(unit) : 1;
  for (int column = 0; column < kColumns; ++column) ends_[column] = columns_[column];

  size_t next_event = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    while (next_event < entries.size() && (next_event < i || entries[next_event].cell == 0)) {
      ++next_event;
    }
    if (entries[i].cell != 0) {
      put_event(entries[i]);
    } else {
      put_transfer(entries[i].envelope,
                   next_event < entries.size() ? &entries[next_event] : nullptr);
    }
  }

  uint8_t* heading_end = heading_;
  append_varint(heading_end, unit_);
  for (int column = 0; column < kColumns; ++column) {
    parts_[column + 1] = {columns_[column], ends_[column]};
    append_varint(heading_end, parts_[column + 1].size());
  }
  parts_[0] = {heading_, heading_end};
  return parts_;
}

}  // namespace lagline::format

// An OTF2 archive, written one rank after another.
#include <memory>

#include "views/export/otf2_definitions.h"

namespace lagline::views {
namespace {

using format::TransferKind;

/// The library reports some failed writes only to its error callback, which would print them.
OTF2_ErrorCode keep_otf2_error(void* first, const char* /*file*/, uint64_t /*line*/,
                               const char* /*function*/, OTF2_ErrorCode code,
                               const char* /*format*/, va_list /*arguments*/) {
  auto& kept = *static_cast<OTF2_ErrorCode*>(first);
  if (kept == OTF2_SUCCESS && code > OTF2_SUCCESS) kept = code;
  return code;
}

OTF2_FlushType always_flush(void* /*data*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/,
                            void* /*caller*/, bool /*final*/) {
  return OTF2_FLUSH;
}

template <class Handle>
Handle* opened(Handle* handle) {
  if (handle == nullptr) check_otf2(OTF2_ERROR_FILE_CAN_NOT_OPEN);
  return handle;
}

class Otf2Rank {
 public:
  Otf2Rank(OTF2_Archive* archive, Otf2Definitions& definitions, RankTimeline& timeline)
      : archive_(archive), definitions_(definitions), timeline_(timeline) {}

  /// Returns the time of the last event.
  int64_t write() {
    int64_t last_ns = 0;
    timeline_.walk([&](const TimelineLane& lane, const Moment& moment) {
      if (!writers_.contains(lane.number)) {
        if (!lane.gpu) close_writers();
        writers_[lane.number] = opened(
            OTF2_Archive_GetEvtWriter(archive_, definitions_.location_of(timeline_.rank(), lane)));
      }
      add(writers_[lane.number], moment);
      last_ns = std::max(last_ns, moment.end_ns);
    });
    close_writers();
    return last_ns;
  }

 private:
  void close_writers() {
    for (const auto& [lane, writer] : writers_) {
      OTF2_LocationRef id = 0;
      check_otf2(OTF2_EvtWriter_GetLocationID(writer, &id));
      check_otf2(OTF2_EvtWriter_GetNumberOfEvents(writer, &definitions_.locations()[id].events));
      check_otf2(OTF2_Archive_CloseEvtWriter(archive_, writer));
    }
    writers_.clear();
  }

  void add(OTF2_EvtWriter* writer, const Moment& moment) {
    const auto [region, is_new] = regions_.try_emplace(moment.name);
    if (is_new) {
      region->second = definitions_.region_of(timeline_.catalog().names[moment.name],
                                              timeline_.name(moment.name));
    }
    if (moment.count > 1) {
      check_otf2(OTF2_AttributeList_AddUint32(attributes_.get(), Otf2Definitions::kCallsAttribute,
                                              moment.count));
    }
    if (moment.kind != Moment::leave) {
      check_otf2(OTF2_EvtWriter_Enter(writer, attributes_.get(), moment.begin_ns, region->second));
    }
    for (const Operation& each : moment.started) check_otf2(start(writer, each, moment.begin_ns));
    for (const Operation& each : moment.completed) check_otf2(end(writer, each, moment.end_ns));
    if (moment.kind != Moment::enter) {
      check_otf2(OTF2_EvtWriter_Leave(writer, nullptr, moment.end_ns, region->second));
    }
  }

  OTF2_ErrorCode start(OTF2_EvtWriter* writer, const Operation& operation, int64_t ns) {
    const auto& [envelope, name, request] = operation;
    if (envelope.kind == TransferKind::collective) {
      return request != 0
                 ? OTF2_EvtWriter_NonBlockingCollectiveRequest(writer, nullptr, ns, request)
                 : OTF2_EvtWriter_MpiCollectiveBegin(writer, nullptr, ns);
    }
    const auto [communicator, peer] = definitions_.peer_of(timeline_, envelope);
    if (peer == OTF2_UNDEFINED_UINT32) return OTF2_SUCCESS;
    if (envelope.kind == TransferKind::receive) {
      return request != 0 ? OTF2_EvtWriter_MpiIrecvRequest(writer, nullptr, ns, request)
                          : OTF2_SUCCESS;
    }
    return request != 0 ? OTF2_EvtWriter_MpiIsend(writer, nullptr, ns, peer, communicator,
                                                  envelope.tag, envelope.bytes, request)
                        : OTF2_EvtWriter_MpiSend(writer, nullptr, ns, peer, communicator,
                                                 envelope.tag, envelope.bytes);
  }

  OTF2_ErrorCode end(OTF2_EvtWriter* writer, const Operation& operation, int64_t ns) {
    const auto& [envelope, name, request] = operation;
    const auto [communicator, peer] = definitions_.peer_of(timeline_, envelope);
    if (envelope.kind == TransferKind::collective) {
      const OTF2_CollectiveOp kind = collective_operation(timeline_.name(name));
      return request != 0
                 ? OTF2_EvtWriter_NonBlockingCollectiveComplete(
                       writer, nullptr, ns, kind, communicator, peer, envelope.bytes, 0, request)
                 : OTF2_EvtWriter_MpiCollectiveEnd(writer, nullptr, ns, kind, communicator, peer,
                                                   envelope.bytes, 0);
    }
    if (peer == OTF2_UNDEFINED_UINT32) return OTF2_SUCCESS;
    if (envelope.kind == TransferKind::send) {
      return request != 0 ? OTF2_EvtWriter_MpiIsendComplete(writer, nullptr, ns, request)
                          : OTF2_SUCCESS;
    }
    return request != 0 ? OTF2_EvtWriter_MpiIrecv(writer, nullptr, ns, peer, communicator,
                                                  envelope.tag, envelope.bytes, request)
                        : OTF2_EvtWriter_MpiRecv(writer, nullptr, ns, peer, communicator,
                                                 envelope.tag, envelope.bytes);
  }

  OTF2_Archive* archive_;
  Otf2Definitions& definitions_;
  RankTimeline& timeline_;
  std::map<uint32_t, OTF2_EvtWriter*> writers_;
  std::map<uint32_t, OTF2_RegionRef> regions_;
  std::unique_ptr<OTF2_AttributeList, decltype(&OTF2_AttributeList_Delete)> attributes_{
      OTF2_AttributeList_New(), &OTF2_AttributeList_Delete};
};

/// Readers open both files of every location, even if they hold nothing.
void write_empty_files(OTF2_Archive* archive, Otf2Definitions& definitions) {
  for (const auto& [id, location] : definitions.locations()) {
    if (location.events > 0) continue;
    check_otf2(
        OTF2_Archive_CloseEvtWriter(archive, opened(OTF2_Archive_GetEvtWriter(archive, id))));
  }
  check_otf2(OTF2_Archive_CloseEvtFiles(archive));
  check_otf2(OTF2_Archive_OpenDefFiles(archive));
  for (const auto& [id, location] : definitions.locations()) {
    check_otf2(
        OTF2_Archive_CloseDefWriter(archive, opened(OTF2_Archive_GetDefWriter(archive, id))));
  }
  check_otf2(OTF2_Archive_CloseDefFiles(archive));
}

}  // namespace

void write_otf2(const Export& job, const std::filesystem::path& folder) {
  static const OTF2_FlushCallbacks kFlushing = {always_flush, nullptr};
  static OTF2_ErrorCode first_error = OTF2_SUCCESS;
  OTF2_Error_RegisterCallback(keep_otf2_error, &first_error);
  std::unique_ptr<OTF2_Archive, decltype(&OTF2_Archive_Close)> archive(
      opened(OTF2_Archive_Open(folder.c_str(), "traces", OTF2_FILEMODE_WRITE,
                               OTF2_CHUNK_SIZE_EVENTS_DEFAULT, OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT,
                               OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE)),
      &OTF2_Archive_Close);
  check_otf2(OTF2_Archive_SetFlushCallbacks(archive.get(), &kFlushing, nullptr));
  check_otf2(OTF2_Archive_SetSerialCollectiveCallbacks(archive.get()));
  check_otf2(OTF2_Archive_SetCreator(archive.get(), "Lagline"));
  check_otf2(OTF2_Archive_OpenEvtFiles(archive.get()));

  Otf2Definitions definitions(job.result);
  int64_t last_ns = 0;
  for_each_timeline(job, [&](RankTimeline& timeline, size_t /*row*/) {
    last_ns = std::max(last_ns, Otf2Rank(archive.get(), definitions, timeline).write());
  });
  write_empty_files(archive.get(), definitions);
  definitions.write(opened(OTF2_Archive_GetGlobalDefWriter(archive.get())), last_ns + 1);
  check_otf2(OTF2_Archive_Close(archive.release()));
  check_otf2(first_error);
}

}  // namespace lagline::views

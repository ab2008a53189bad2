// Hears of NCCL's communicators as its profiler plugin. It asks for no event. A plugin of the
// user's own gets all that it would get without Lagline, straight from NCCL.
#pragma once

namespace lagline::cuda {

/// NCCL looks `symbol` up in the plugin that it has opened: the user's, or this library if the user
/// named none. Returns what it should get, or null to let the look-up go on. `find` is dlsym.
void* nccl_plugin_in(void* library, const char* symbol, void* (*find)(void*, const char*));

}  // namespace lagline::cuda

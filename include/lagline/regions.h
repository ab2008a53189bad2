/* Named regions for Lagline, in C and C++. There is nothing to link: the functions look for Lagline
 * in the running process, and do nothing if it is not there.
 *
 *   lagline_region_begin("solve");      { lagline::ScopedRegion region("solve");
 *   ...                                   ...
 *   lagline_region_end();               }
 *
 * Regions nest, and each ends on the thread that began it. */
#ifndef LAGLINE_REGIONS_H
#define LAGLINE_REGIONS_H

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define LAGLINE_REGION_INLINE static __inline__ __attribute__((always_inline, unused))

/* Looks `name` up once. `cache` holds 0 before that, and 1 if there is no such function. */
LAGLINE_REGION_INLINE size_t lagline_find_hook_(size_t* cache, const char* name) {
  size_t hook = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (hook == 0) {
    /* A null handle is RTLD_DEFAULT, which C declares only with _GNU_SOURCE. */
    hook = (size_t)dlsym(NULL, name); /* NOLINT(modernize-use-nullptr): this is C too. */
    if (hook == 0) {
      dlerror();
      hook = 1;
    }
    __atomic_store_n(cache, hook, __ATOMIC_RELAXED);
  }
  return hook;
}

/* Begins a region whose label has `length` bytes. The label is copied. */
LAGLINE_REGION_INLINE void lagline_region_begin_n(const char* label, size_t length) {
  static size_t cache;
  const size_t hook = lagline_find_hook_(&cache, "lagline_region_begin_v1");
  if (hook != 1) ((void (*)(const char*, size_t))hook)(label, length);
}

LAGLINE_REGION_INLINE void lagline_region_begin(const char* label) {
  lagline_region_begin_n(label, label ? strlen(label) : 0);
}

/* Ends this thread's innermost region. */
LAGLINE_REGION_INLINE void lagline_region_end(void) {
  static size_t cache;
  const size_t hook = lagline_find_hook_(&cache, "lagline_region_end_v1");
  if (hook != 1) ((void (*)(void))hook)();
}

#undef LAGLINE_REGION_INLINE

#ifdef __cplusplus
namespace lagline {

/* A region that ends with its scope. */
class ScopedRegion {
 public:
  __attribute__((always_inline)) explicit ScopedRegion(const char* label) {
    lagline_region_begin(label);
  }
  /* For std::string, std::string_view and the like. */
  template <class Text, class = typename Text::value_type>
  __attribute__((always_inline)) explicit ScopedRegion(const Text& label) {
    lagline_region_begin_n(label.data(), label.size());
  }
  __attribute__((always_inline)) ~ScopedRegion() { lagline_region_end(); }

  ScopedRegion(const ScopedRegion&) = delete;
  ScopedRegion& operator=(const ScopedRegion&) = delete;
};

}  // namespace lagline
#endif

#endif

/* Names a program's phases for iotrace. C and C++; there is nothing to link
 * (before glibc 2.34, add -ldl), and without libiotrace.so the calls do nothing.
 *
 *   iotrace_region_begin("checkpoint");
 *   write_checkpoint();
 *   iotrace_region_end("checkpoint");
 *
 * Regions nest, and belong to the thread that begins them.
 */
#ifndef IOTRACE_H
#define IOTRACE_H

#include <dlfcn.h>

typedef void (*iotrace_function_)(const char *);

static inline void iotrace_nothing_(const char *name) { (void)name; }

/* A weak symbol would do without dlsym, but is fixed at null in a program that is not PIE. */
static inline void iotrace_call_(iotrace_function_ *cache, const char *symbol, const char *name) {
    iotrace_function_ function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!function) {
        void *found = dlsym((void *)0 /* RTLD_DEFAULT */, symbol);
        function = iotrace_nothing_;
        if (found)
            __builtin_memcpy(&function, &found, sizeof function);
        else
            dlerror();
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    function(name);
}

static inline void iotrace_region_begin(const char *name) {
    static iotrace_function_ cache;
    iotrace_call_(&cache, "iotrace_region_begin_v1", name);
}

/* Also ends any region that was left open inside it. */
static inline void iotrace_region_end(const char *name) {
    static iotrace_function_ cache;
    iotrace_call_(&cache, "iotrace_region_end_v1", name);
}

#endif

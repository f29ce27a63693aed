/* Exports only version VERSION of the tuner interface of the plugin that PLUGIN_FILE names, so that NCCL has to use it. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define JOIN(name, version) name##version
#define WITH_VERSION(name, version) JOIN(name, version)
#define QUOTE(text) #text
#define NAME_OF(text) QUOTE(text)
#define EXPORT WITH_VERSION(ncclTunerPlugin_v, VERSION)

void *EXPORT[VERSION < 6 ? 4 : 5];

__attribute__((constructor)) static void copy(void) {
  memcpy(EXPORT, dlsym(dlopen(getenv("PLUGIN_FILE"), RTLD_NOW), NAME_OF(EXPORT)), sizeof EXPORT);
}

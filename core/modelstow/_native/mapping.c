/* Python's mmap cannot place a mapping, and keeps a descriptor open for each. */
#include "native.h"

#include <errno.h>

#ifdef _WIN32
int ms_map_file(void *address, size_t size, int descriptor) { return ENOSYS; }
#else
#include <sys/mman.h>

int ms_map_file(void *address, size_t size, int descriptor) {
    return mmap(address, size, PROT_READ, MAP_SHARED | MAP_FIXED, descriptor, 0) == MAP_FAILED ? errno : 0;
}
#endif

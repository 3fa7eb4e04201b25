// Open MPI asks PMIx which ranks share its host, and would hear that all do. It would then put
// their windows in shared memory, which the model never sees. In a prediction, this leaves in the
// answer only the ranks of the same modelled host.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <stdlib.h>
#include <string.h>

// The beginning of a pmix_value_t that holds text.
struct Value {
    uint16_t type;
    char *text;
};
enum { pmix_string = 3 };

// `list` is ranks between commas.
static void keep_host(char *list, long host, long ranks_per_host) {
    char *kept = list;
    for (const char *item = list; *item != '\0'; item += *item == ',') {
        const size_t length = strcspn(item, ",");
        if (strtol(item, NULL, 10) / ranks_per_host == host) {
            if (kept != list)
                *kept++ = ',';
            kept = (char *)memmove(kept, item, length) + length;
        }
        item += length;
    }
    *kept = '\0';
}

// NOLINTNEXTLINE(readability-identifier-naming)
EXPORTED int PMIx_Get(const void *process, const char *key, const void *options, size_t count,
                      struct Value **value) {
    static void *_Atomic next;
    find_in_library(&next, "libpmix.so.2", "PMIx_Get");
    const int error = ((__typeof__(PMIx_Get) *)next)(process, key, options, count, value);
    if (error != 0 || !initialising || key == NULL || strcmp(key, "pmix.lpeers") != 0 ||
        *value == NULL || (*value)->type != pmix_string || (*value)->text == NULL)
        return error;
    const char *rank = getenv("PMIX_RANK");
    const char *given = getenv("SOFTHFI_RANKS_PER_HOST");
    const long ranks_per_host = given != NULL ? strtol(given, NULL, 10) : 0;
    if (rank != NULL && ranks_per_host > 0)
        keep_host((*value)->text, strtol(rank, NULL, 10) / ranks_per_host, ranks_per_host);
    return error;
}

// Selects our PML (prov/clients/ompi) in the Open MPI that it was built for.
//
// `softhfi run` cannot do that, since only a rank knows which MPI it has, and any other Open MPI
// would fail on a PML that it cannot load. So it asks for the generic layer, as "cm,cm". That value
// is replaced here, and any other is the user's own choice.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/mpi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <opal_config.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int mca_base_component_repository_add(const char *directory);

#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)

// The package's name tells one site's build of a version from another's.
static const char built_for[] =
    "Open MPI v" NUMBER(OMPI_MAJOR_VERSION) "." NUMBER(OMPI_MINOR_VERSION) "." NUMBER(
        OMPI_RELEASE_VERSION) OMPI_GREEK_VERSION ", package: " OPAL_PACKAGE_STRING ",";

// Finds the PML's directory from this library's own: in an installation, or in a build tree.
static bool find_pml(char directory[PATH_MAX]) {
    static const char *const places[] = {"softhfi", "clients/ompi/.libs"};
    Dl_info self;
    if (dladdr(built_for, &self) == 0)
        return false;
    const char *end = strrchr(self.dli_fname, '/');
    end = end != NULL ? memrchr(self.dli_fname, '/', end - self.dli_fname) : NULL;
    for (size_t i = 0; end != NULL && i < sizeof places / sizeof *places; ++i) {
        const int length = snprintf(directory, PATH_MAX, "%.*s/%s/mca_pml_softhfi.so",
                                    (int)(end - self.dli_fname), self.dli_fname, places[i]);
        if (length < PATH_MAX && access(directory, R_OK) == 0) {
            *strrchr(directory, '/') = '\0';
            return true;
        }
    }
    return false;
}

// Every way to start Open MPI calls this first. It has not read its choice of PML on return.
EXPORTED int opal_init_util(int *argc, char ***argv) {
    const int error = REAL(opal_init_util)(argc, argv);
    char directory[PATH_MAX];
    if (error != 0 || !is_open_mpi(built_for) || !find_pml(directory))
        return error;
    REAL(mca_base_component_repository_add)(directory);
    const char *choice = getenv("OMPI_MCA_pml");
    if (choice != NULL && strcmp(choice, "cm,cm") == 0)
        setenv("OMPI_MCA_pml", "softhfi", 1);
    return error;
}

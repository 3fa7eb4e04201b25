#include "prov/clients/ompi/layout.h"

#include <opal/datatype/opal_convertor.h>

void pack(struct Layout from, void *packed) {
    size_t size = packed_size(from);
    struct iovec piece = {packed, size};
    uint32_t pieces = 1;
    opal_convertor_t convertor;
    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &from.type->super,
                                             from.count, from.buffer, 0, &convertor);
    opal_convertor_pack(&convertor, &piece, &pieces, &size);
    OBJ_DESTRUCT(&convertor);
}

void unpack(void *packed, size_t size, struct Layout to) {
    if (size == 0)
        return;
    struct iovec piece = {packed, size};
    uint32_t pieces = 1;
    opal_convertor_t convertor;
    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    opal_convertor_copy_and_prepare_for_recv(ompi_mpi_local_convertor, &to.type->super, to.count,
                                             to.buffer, 0, &convertor);
    opal_convertor_unpack(&convertor, &piece, &pieces, &size);
    OBJ_DESTRUCT(&convertor);
}

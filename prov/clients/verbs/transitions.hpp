#pragma once

#include <infiniband/verbs.h>

namespace softhfi::verbs {

// Throws unless ibv_modify_qp() may make this change, with these attributes and these values.
void check_transition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to,
                      const ibv_qp_attr &values, int mask);

// Copies the attributes that the mask names.
void assign(ibv_qp_attr &to, const ibv_qp_attr &from, int mask) noexcept;

} // namespace softhfi::verbs

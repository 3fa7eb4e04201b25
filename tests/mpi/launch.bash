# Lets mpirun start anywhere, as root and with few cores, and keeps all its traffic on loopback.
# It needs BUILD_DIR.

export FI_SOFTHFI_IFACE=lo
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
# Open MPI 5 refuses to be held to loopback, but within a host its launcher uses nothing else.
export OMPI_MCA_oob_tcp_if_include=lo
export HYDRA_LAUNCHER=fork HYDRA_IFACE=lo
PATH=$BUILD_DIR/util/softhfi:$PATH

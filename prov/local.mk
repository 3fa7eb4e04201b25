# Joining neighbouring stores into vectors makes the loads that follow them stall.
message_path_flags = $(AM_CXXFLAGS) -fno-tree-slp-vectorize $(INLINING)

# libcore is the whole stack below libfabric's objects, so that tests and tools can link it.
noinst_LTLIBRARIES += prov/libcore.la
prov_libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS) $(ISAL_CFLAGS) $(SODIUM_CFLAGS)
prov_libcore_la_CXXFLAGS = $(message_path_flags)
prov_libcore_la_LIBADD = $(HWLOC_LIBS) $(ISAL_LIBS) $(SODIUM_LIBS)
nodist_prov_libcore_la_SOURCES = prov/base/all.cpp prov/packet/all.cpp prov/wire/all.cpp \
	prov/hfi/all.cpp prov/psm/all.cpp prov/coll/all.cpp
batched += $(core_files)
core_files = \
	prov/base/address.cpp \
	prov/base/address.hpp \
	prov/base/attendant.hpp \
	prov/base/clock.hpp \
	prov/base/copy.hpp \
	prov/base/counters.hpp \
	prov/base/descriptor.cpp \
	prov/base/descriptor.hpp \
	prov/base/dice.hpp \
	prov/base/error.hpp \
	prov/base/gate.cpp \
	prov/base/gate.hpp \
	prov/base/io_list.cpp \
	prov/base/io_list.hpp \
	prov/base/job_key.cpp \
	prov/base/job_key.hpp \
	prov/base/json.hpp \
	prov/base/launcher.hpp \
	prov/base/list.hpp \
	prov/base/log.cpp \
	prov/base/log.hpp \
	prov/base/mapping.cpp \
	prov/base/mapping.hpp \
	prov/base/parameters.cpp \
	prov/base/parameters.hpp \
	prov/base/parcel.cpp \
	prov/base/parcel.hpp \
	prov/base/pin.hpp \
	prov/base/pool.hpp \
	prov/base/prefetch.hpp \
	prov/base/random.hpp \
	prov/base/relocation.hpp \
	prov/base/ring.hpp \
	prov/base/service_thread.cpp \
	prov/base/service_thread.hpp \
	prov/base/spare_buffers.hpp \
	prov/base/statistics.cpp \
	prov/base/statistics.hpp \
	prov/base/topology.cpp \
	prov/base/topology.hpp \
	prov/coll/runner.cpp \
	prov/coll/runner.hpp \
	prov/coll/schedule.cpp \
	prov/coll/schedule.hpp \
	prov/coll/triggers.hpp \
	prov/hfi/adapter.cpp \
	prov/hfi/adapter.hpp \
	prov/hfi/ahg.hpp \
	prov/hfi/channel.hpp \
	prov/hfi/config.hpp \
	prov/hfi/descriptor_ring.cpp \
	prov/hfi/descriptor_ring.hpp \
	prov/hfi/eager_pool.hpp \
	prov/hfi/egress.cpp \
	prov/hfi/egress.hpp \
	prov/hfi/header_queue.cpp \
	prov/hfi/header_queue.hpp \
	prov/hfi/ingress.cpp \
	prov/hfi/ingress.hpp \
	prov/hfi/lane_wire.hpp \
	prov/hfi/lanes.cpp \
	prov/hfi/lanes.hpp \
	prov/hfi/rsm.cpp \
	prov/hfi/rsm.hpp \
	prov/hfi/sdma.cpp \
	prov/hfi/sdma.hpp \
	prov/hfi/send_context.cpp \
	prov/hfi/send_context.hpp \
	prov/hfi/tid_array.cpp \
	prov/hfi/tid_array.hpp \
	prov/packet/bits.hpp \
	prov/packet/control.hpp \
	prov/packet/crc32.cpp \
	prov/packet/crc32.hpp \
	prov/packet/fabric_messages.hpp \
	prov/packet/frame.cpp \
	prov/packet/frame.hpp \
	prov/packet/header.hpp \
	prov/packet/header16.hpp \
	prov/psm/active_message.hpp \
	prov/psm/atomic.cpp \
	prov/psm/atomic.hpp \
	prov/psm/buckets.hpp \
	prov/psm/connector.cpp \
	prov/psm/connector.hpp \
	prov/psm/engine.cpp \
	prov/psm/engine.hpp \
	prov/psm/engine_packets.cpp \
	prov/psm/engine_peers.cpp \
	prov/psm/exporter.cpp \
	prov/psm/exporter.hpp \
	prov/psm/gaps.hpp \
	prov/psm/importer.cpp \
	prov/psm/importer.hpp \
	prov/psm/inbox.cpp \
	prov/psm/inbox.hpp \
	prov/psm/initiator.cpp \
	prov/psm/initiator.hpp \
	prov/psm/message.hpp \
	prov/psm/peer.hpp \
	prov/psm/posted_queue.cpp \
	prov/psm/posted_queue.hpp \
	prov/psm/protocol.hpp \
	prov/psm/receive_window.hpp \
	prov/psm/receiver.cpp \
	prov/psm/receiver.hpp \
	prov/psm/recovery.cpp \
	prov/psm/recovery.hpp \
	prov/psm/region.hpp \
	prov/psm/report.cpp \
	prov/psm/report.hpp \
	prov/psm/request.hpp \
	prov/psm/responder.cpp \
	prov/psm/responder.hpp \
	prov/psm/send_window.cpp \
	prov/psm/send_window.hpp \
	prov/psm/sender.cpp \
	prov/psm/sender.hpp \
	prov/psm/stock.hpp \
	prov/psm/unexpected_queue.cpp \
	prov/psm/unexpected_queue.hpp \
	prov/wire/bound_port.cpp \
	prov/wire/bound_port.hpp \
	prov/wire/capture.cpp \
	prov/wire/capture.hpp \
	prov/wire/cross_memory.cpp \
	prov/wire/cross_memory.hpp \
	prov/wire/fabric_socket.cpp \
	prov/wire/fabric_socket.hpp \
	prov/wire/fabric_wire.cpp \
	prov/wire/fabric_wire.hpp \
	prov/wire/faulty_wire.cpp \
	prov/wire/faulty_wire.hpp \
	prov/wire/hello.cpp \
	prov/wire/hello.hpp \
	prov/wire/lane.hpp \
	prov/wire/local_socket.cpp \
	prov/wire/local_socket.hpp \
	prov/wire/monitor_socket.cpp \
	prov/wire/monitor_socket.hpp \
	prov/wire/packet_wire.hpp \
	prov/wire/shm_link.hpp \
	prov/wire/shm_wire.cpp \
	prov/wire/shm_wire.hpp \
	prov/wire/udp_wire.cpp \
	prov/wire/udp_wire.hpp

# The verbs wire stands apart, so that the programs that need only libcore do not load libibverbs.
noinst_LTLIBRARIES += prov/wire/libverbs.la
prov_wire_libverbs_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
lint_flags += $(VERBS_CFLAGS)
noinst_HEADERS += prov/wire/verbs/verbs.hpp
if HAVE_VERBS
prov_wire_libverbs_la_LIBADD = $(VERBS_LIBS)
nodist_prov_wire_libverbs_la_SOURCES = prov/wire/verbs/all.cpp
else
prov_wire_libverbs_la_SOURCES = prov/wire/verbs/absent.cpp
endif
batched += \
	prov/wire/verbs/owned.cpp \
	prov/wire/verbs/owned.hpp \
	prov/wire/verbs/port.cpp \
	prov/wire/verbs/port.hpp \
	prov/wire/verbs/queue_pair.cpp \
	prov/wire/verbs/queue_pair.hpp \
	prov/wire/verbs/verbs_wire.cpp

# The provider. It is never unloaded, since its fork handlers cannot be taken back.
providerdir = $(libdir)/libfabric
provider_LTLIBRARIES = prov/libsofthfi-fi.la
prov_libsofthfi_fi_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
prov_libsofthfi_fi_la_CXXFLAGS = $(message_path_flags)
prov_libsofthfi_fi_la_LDFLAGS = -module -avoid-version -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/prov/ofi/exports.map
# libfabric says nothing of a provider that will not load. A sanitizer's symbols are the program's.
if !SANITIZED
prov_libsofthfi_fi_la_LDFLAGS += -Wl,-z,defs
endif
prov_libsofthfi_fi_la_LIBADD = prov/accel/libhost.la prov/wire/libverbs.la prov/libcore.la \
	$(FABRIC_LIBS)
EXTRA_DIST += prov/ofi/exports.map
nodist_prov_libsofthfi_fi_la_SOURCES = prov/ofi/all.cpp
batched += $(ofi_files)
ofi_files = \
	prov/ofi/address_set.cpp \
	prov/ofi/address_set.hpp \
	prov/ofi/address_table.cpp \
	prov/ofi/address_table.hpp \
	prov/ofi/address_vector.cpp \
	prov/ofi/address_vector.hpp \
	prov/ofi/atomics.cpp \
	prov/ofi/bell.cpp \
	prov/ofi/bell.hpp \
	prov/ofi/calls.cpp \
	prov/ofi/calls.hpp \
	prov/ofi/collectives.cpp \
	prov/ofi/completion_queue.cpp \
	prov/ofi/completion_queue.hpp \
	prov/ofi/connection.cpp \
	prov/ofi/connection.hpp \
	prov/ofi/counter.cpp \
	prov/ofi/counter.hpp \
	prov/ofi/deferred_work.cpp \
	prov/ofi/domain.cpp \
	prov/ofi/domain.hpp \
	prov/ofi/endpoint.cpp \
	prov/ofi/endpoint.hpp \
	prov/ofi/endpoint_binding.cpp \
	prov/ofi/event_queue.cpp \
	prov/ofi/event_queue.hpp \
	prov/ofi/extension.cpp \
	prov/ofi/extension.hpp \
	prov/ofi/fabric.cpp \
	prov/ofi/fabric.hpp \
	prov/ofi/info.cpp \
	prov/ofi/info.hpp \
	prov/ofi/limits.hpp \
	prov/ofi/memory_region.cpp \
	prov/ofi/memory_region.hpp \
	prov/ofi/messages.cpp \
	prov/ofi/monitor.cpp \
	prov/ofi/monitor.hpp \
	prov/ofi/multicast.cpp \
	prov/ofi/multicast.hpp \
	prov/ofi/naming.cpp \
	prov/ofi/naming.hpp \
	prov/ofi/object.cpp \
	prov/ofi/object.hpp \
	prov/ofi/passive_endpoint.cpp \
	prov/ofi/passive_endpoint.hpp \
	prov/ofi/provider.cpp \
	prov/ofi/provider.hpp \
	prov/ofi/rma.cpp \
	prov/ofi/sets.cpp \
	prov/ofi/sets.hpp \
	prov/ofi/station.cpp \
	prov/ofi/station.hpp \
	prov/ofi/waitable.cpp \
	prov/ofi/waitable.hpp

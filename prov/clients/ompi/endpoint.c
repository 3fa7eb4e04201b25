#include "prov/clients/ompi/endpoint.h"

#include <opal/mca/pmix/pmix.h>
#include <opal/util/output.h>
#include <rdma/fi_cm.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Endpoint endpoint;

static const char address_key[] = "pml.softhfi.address";

void complain(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    opal_output(0, "pml softhfi: %s", text);
}

static bool succeeded(const char *call, int result) {
    if (result != 0)
        complain("%s: %s", call, fi_strerror(-result));
    return result == 0;
}

#define SUCCEEDS(call, ...) succeeded(#call, call(__VA_ARGS__))

static struct fi_info *find_provider(bool threaded) {
    struct fi_info *hints = fi_allocinfo();
    if (hints == NULL)
        return NULL;
    hints->caps = FI_TAGGED | FI_MSG | FI_DIRECTED_RECV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = threaded ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
    hints->domain_attr->cq_data_size = sizeof(int);
    hints->fabric_attr->prov_name = strdup("softhfi");
    struct fi_info *info = NULL;
    if (hints->fabric_attr->prov_name != NULL)
        SUCCEEDS(fi_getinfo, FI_VERSION(1, 17), NULL, NULL, 0, hints, &info);
    fi_freeinfo(hints);
    return info;
}

static bool open_objects(struct fi_info *info) {
    struct fi_av_attr table = {.type = FI_AV_TABLE};
    struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_TAGGED};
    endpoint.inject_bytes = info->tx_attr->inject_size;
    return SUCCEEDS(fi_fabric, info->fabric_attr, &endpoint.fabric, NULL) &&
           SUCCEEDS(fi_domain, endpoint.fabric, info, &endpoint.domain, NULL) &&
           SUCCEEDS(fi_av_open, endpoint.domain, &table, &endpoint.av, NULL) &&
           SUCCEEDS(fi_cq_open, endpoint.domain, &queue, &endpoint.cq, NULL) &&
           SUCCEEDS(fi_endpoint, endpoint.domain, info, &endpoint.ep, NULL) &&
           SUCCEEDS(fi_ep_bind, endpoint.ep, &endpoint.av->fid, 0) &&
           SUCCEEDS(fi_ep_bind, endpoint.ep, &endpoint.cq->fid, FI_TRANSMIT | FI_RECV) &&
           SUCCEEDS(fi_enable, endpoint.ep);
}

static bool publish_address(void) {
    char name[FI_NAME_MAX];
    size_t size = sizeof name;
    if (!SUCCEEDS(fi_getname, &endpoint.ep->fid, name, &size))
        return false;
    int error = OPAL_SUCCESS;
    OPAL_MODEX_SEND_STRING(error, OPAL_PMIX_GLOBAL, (char *)address_key, name, size);
    return error == OPAL_SUCCESS;
}

bool open_endpoint(bool threaded) {
    struct fi_info *info = find_provider(threaded);
    const bool opened = info != NULL && open_objects(info) && publish_address();
    fi_freeinfo(info);
    if (!opened)
        close_endpoint();
    return opened;
}

void close_endpoint(void) {
    // If messages were lost, the provider says so and leaves the endpoint open for a second call.
    if (endpoint.ep != NULL && fi_close(&endpoint.ep->fid) != 0)
        SUCCEEDS(fi_close, &endpoint.ep->fid);
    if (endpoint.cq != NULL)
        fi_close(&endpoint.cq->fid);
    if (endpoint.av != NULL)
        fi_close(&endpoint.av->fid);
    if (endpoint.domain != NULL)
        fi_close(&endpoint.domain->fid);
    if (endpoint.fabric != NULL)
        fi_close(&endpoint.fabric->fid);
    endpoint = (struct Endpoint){0};
}

bool look_up_address(ompi_proc_t *process, fi_addr_t *address) {
    int error = OPAL_SUCCESS;
    void *name = NULL;
    size_t size = 0;
    OPAL_MODEX_RECV_STRING(error, address_key, &process->super.proc_name, &name, &size);
    const bool found = error == OPAL_SUCCESS && size > 0 &&
                       fi_av_insert(endpoint.av, name, 1, address, 0, NULL) == 1;
    free(name);
    if (!found)
        complain("process %s has no SoftHFI address: start every process under softhfi run",
                 OPAL_NAME_PRINT(process->super.proc_name));
    return found;
}

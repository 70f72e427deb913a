/* Device events and the setters of an interrupt handle are still experimental in 22.11. */
#define ALLOW_EXPERIMENTAL_API

#include "shim.h"

#include <sys/eventfd.h>

#include <rte_interrupts.h>
#include <rte_ip.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_tcp.h>

enum { CACHE = 256 };

static unsigned element_size(uint16_t room)
{
	return sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + room;
}

static inline struct rte_mbuf *mbuf_of(struct weir_frame frame)
{
	return (struct rte_mbuf *)(frame.data - (frame.extent >> 32));
}

static inline struct weir_frame frame_of(struct rte_mbuf *mbuf)
{
	uint8_t *data = rte_pktmbuf_mtod(mbuf, uint8_t *);
	uint64_t behind = (uintptr_t)data - (uintptr_t)mbuf;
	return (struct weir_frame){ data, behind << 32 | mbuf->data_len };
}

int weir_errno(void)
{
	return rte_errno;
}

size_t weir_pool_size(unsigned count, uint16_t room)
{
	return ((size_t)count + 1) * rte_mempool_calc_obj_size(element_size(room), 0, NULL);
}

struct rte_mempool *weir_pool_create(const char *name, unsigned count, uint16_t room, int socket,
				     void *memory)
{
	if (!memory)
		return rte_pktmbuf_pool_create(name, count, CACHE, 0, RTE_PKTMBUF_HEADROOM + room,
					       socket);

	struct rte_mempool *pool = rte_mempool_create_empty(
		name, count, element_size(room), CACHE, sizeof(struct rte_pktmbuf_pool_private),
		socket, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	if (!pool)
		return NULL;
	int result = rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL);
	rte_pktmbuf_pool_init(pool, NULL);
	if (result == 0)
		result = rte_mempool_populate_iova(pool, memory, (uintptr_t)memory,
						   weir_pool_size(count, room), NULL, NULL);
	if (result < 0) {
		rte_mempool_free(pool);
		rte_errno = -result;
		return NULL;
	}
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

struct weir_frame weir_alloc(struct rte_mempool *pool, uint16_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	if (!mbuf)
		return (struct weir_frame){ NULL, 0 };
	mbuf->pkt_len = mbuf->data_len = length;
	return frame_of(mbuf);
}

void weir_free(struct weir_frame frame)
{
	rte_pktmbuf_free_seg(mbuf_of(frame));
}

bool weir_grow_front(struct weir_frame frame, int by)
{
	struct rte_mbuf *mbuf = mbuf_of(frame);
	if (!(by < 0 ? rte_pktmbuf_adj(mbuf, -by) : rte_pktmbuf_prepend(mbuf, by)))
		return false;
	if (mbuf->ol_flags & RTE_MBUF_F_TX_TCP_CKSUM)
		mbuf->l2_len += by;
	return true;
}

unsigned weir_receive(uint16_t port, uint16_t queue, struct weir_frame *frames, uint16_t longest,
		      uint64_t *oversize)
{
	struct rte_mbuf *mbufs[WEIR_BURST];
	unsigned count = rte_eth_rx_burst(port, queue, mbufs, WEIR_BURST), kept = 0;
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];
		/* memif gives each slot of its ring an mbuf, however large those are. */
		if (unlikely(!RTE_MBUF_DIRECT(mbuf) || rte_pktmbuf_linearize(mbuf) != 0 ||
			     mbuf->data_len > longest)) {
			rte_pktmbuf_free(mbuf);
			++*oversize;
			continue;
		}
		frames[kept] = frame_of(mbuf);
		rte_prefetch0(frames[kept++].data);
	}
	return kept;
}

unsigned weir_transmit(uint16_t port, uint16_t queue, const struct weir_frame *frames,
		       unsigned count)
{
	struct rte_mbuf *mbufs[WEIR_BURST];
	if (count == 0)
		return 0;
	for (unsigned i = 0; i < count; i++)
		mbufs[i] = mbuf_of(frames[i]);
	return rte_eth_tx_burst(port, queue, mbufs, count);
}

bool weir_is_checked(struct weir_frame frame)
{
	const struct rte_ether_hdr *ethernet = (void *)frame.data;
	const struct rte_ipv4_hdr *ip = (void *)(ethernet + 1);
	uint64_t verdict = mbuf_of(frame)->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;
	/* NONE is how virtio passes a sound segment whose sender left the checksum unfinished.
	 * Intel's drivers say GOOD of whatever the card found no fault in, even if it saw no TCP. */
	return (verdict == RTE_MBUF_F_RX_L4_CKSUM_GOOD || verdict == RTE_MBUF_F_RX_L4_CKSUM_NONE) &&
	       ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       ip->next_proto_id == IPPROTO_TCP;
}

void weir_offload_checksum(struct weir_frame frame)
{
	struct rte_mbuf *mbuf = mbuf_of(frame);
	struct rte_ipv4_hdr *ip = (void *)(frame.data + RTE_ETHER_HDR_LEN);
	struct rte_tcp_hdr *tcp = (void *)(ip + 1);
	mbuf->l2_len = RTE_ETHER_HDR_LEN;
	mbuf->l3_len = sizeof(*ip);
	mbuf->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_TCP_CKSUM;
	tcp->cksum = rte_ipv4_phdr_cksum(ip, mbuf->ol_flags);
}

struct rte_device *weir_device(uint16_t port)
{
	struct rte_eth_dev_info info;
	return rte_eth_dev_info_get(port, &info) == 0 ? info.device : NULL;
}

const char *weir_device_name(uint16_t port)
{
	struct rte_device *device = rte_eth_dev_is_valid_port(port) ? weir_device(port) : NULL;
	return device ? rte_dev_name(device) : NULL;
}

int64_t weir_link_speed(uint16_t port)
{
	struct rte_eth_link link;
	int result = rte_eth_link_get_nowait(port, &link);
	if (result == -ENOTSUP)
		return 0;
	if (result != 0 || link.link_status != RTE_ETH_LINK_UP)
		return -1;
	return link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ? 0 : link.link_speed;
}

static void tell_removal(const char *name, enum rte_dev_event_type event, void *handler)
{
	if (event == RTE_DEV_EVENT_REMOVE)
		((void (*)(const char *))handler)(name);
}

int weir_on_removal(void (*handler)(const char *))
{
	return rte_dev_event_callback_register(NULL, tell_removal, (void *)handler);
}

int weir_call_between_interrupts(void (*handler)(void *))
{
	/* DPDK does not read the descriptor of an external source, so this one stays ready. */
	int ready = eventfd(1, EFD_CLOEXEC);
	if (ready < 0)
		return -errno;
	struct rte_intr_handle *source = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	if (!source)
		return -ENOMEM;
	rte_intr_fd_set(source, ready);
	rte_intr_type_set(source, RTE_INTR_HANDLE_EXT);
	return rte_intr_callback_register(source, handler, NULL);
}

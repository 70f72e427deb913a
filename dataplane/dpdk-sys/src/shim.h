/* DPDK's inline functions and macros, in a form that Rust can link to. The layout of an mbuf
 * changes between releases, so only this shim looks inside one. */

#include <rte_config.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

enum { WEIR_BURST = 64 };

static const uint64_t WEIR_RX_TCP_CHECKSUM = RTE_ETH_RX_OFFLOAD_TCP_CKSUM;
static const uint64_t WEIR_TX_TCP_CHECKSUM = RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
static const uint64_t WEIR_RSS_FLOWS = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;

/* A frame in one mbuf. The low half of `extent` is its length, and the high half is how far
 * behind `data` the mbuf starts. */
struct weir_frame {
	uint8_t *data;
	uint64_t extent;
};

int weir_errno(void);

/* The bytes that `weir_pool_create` needs for `count` mbufs that each hold `room` bytes. */
size_t weir_pool_size(unsigned count, uint16_t room);

/* A pool in `memory`, or in DPDK's huge pages if that is null. */
struct rte_mempool *weir_pool_create(const char *name, unsigned count, uint16_t room, int socket,
				     void *memory);

/* A frame of `length` bytes, which must fit; its `data` is null if the pool is empty. */
struct weir_frame weir_alloc(struct rte_mempool *pool, uint16_t length);

void weir_free(struct weir_frame frame);

/* Makes a frame `by` bytes longer at its front, or shorter. False if there is no room. */
bool weir_grow_front(struct weir_frame frame, int by);

/* Receives up to WEIR_BURST frames, each in one mbuf. Those longer than `longest`, or that cannot
 * be moved into one, are freed and added to `oversize`. */
unsigned weir_receive(uint16_t port, uint16_t queue, struct weir_frame *frames, uint16_t longest,
		      uint64_t *oversize);

/* Offers up to WEIR_BURST frames, and returns how many the device took. */
unsigned weir_transmit(uint16_t port, uint16_t queue, const struct weir_frame *frames,
		       unsigned count);

/* Whether the device vouches for the frame's TCP segment. */
bool weir_is_checked(struct weir_frame frame);

/* Leaves the checksum of a TCP segment, behind Ethernet and IPv4 without options, to the device. */
void weir_offload_checksum(struct weir_frame frame);

/* The device behind a port, for `rte_dev_remove`; null if there is no such port. */
struct rte_device *weir_device(uint16_t port);

/* The name of that device, which lasts as long as the port; null likewise. */
const char *weir_device_name(uint16_t port);

/* The link's speed in Mb/s; 0 if that is unknown, and negative without a carrier. */
int64_t weir_link_speed(uint16_t port);

/* Has DPDK's interrupt thread call `handler` with the name of each card that the kernel asks to
 * have back. Zero, or negative. */
int weir_on_removal(void (*handler)(const char *));

/* Has DPDK's interrupt thread call `handler` on every pass, for ever. Zero, or a negative errno. */
int weir_call_between_interrupts(void (*handler)(void *));

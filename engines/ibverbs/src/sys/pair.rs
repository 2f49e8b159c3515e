//! Reliably connected queue pairs, and the work that is posted to them.

use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::Arc;

use lpf_core::Span;
use rdma_sys::*;

use super::{Owned, Queues, check};
use crate::Result;

/// No call tells a device's inline limit, except by refusing a pair that asks for more.
const INLINE_SIZES: [u32; 3] = [220, 60, 0];
/// 4.096 µs times two to this power, about 1 s. With the retries, a silent peer is given up after 8 s.
const ACK_TIMEOUT: u8 = 18;
/// The field goes up to 7, but Soft-RoCE takes that for no limit.
const MOST_RETRIES: u8 = 6;
/// A receiver that has run out of receives is alive, and posts more when it next polls.
const RETRY_FOR_EVER: u8 = 7;
/// The code for a pause of 0.64 ms before such a retry.
const NOT_READY_PAUSE: u8 = 12;
const HOP_LIMIT: u8 = 64;

pub struct QueuePair {
    pub number: u32,
    /// The longest write whose bytes are copied as it is posted.
    pub max_inline: usize,
    pair: Owned<ibv_qp>,
    port: u8,
    _queues: Arc<Queues>,
}

/// The way to a peer's queue pair.
#[derive(Debug, PartialEq, Eq)]
pub struct Path {
    pub pair: u32,
    pub lid: u16,
    /// The index of the local GID, and the peer's GID, if packets need a global route.
    pub gids: Option<(u8, [u8; 16])>,
    pub mtu: u32,
    /// How many reads may be under way to the peer, and from it.
    pub reads_out: u8,
    pub reads_in: u8,
}

#[derive(Clone, Copy)]
pub enum Operation {
    /// Its receiver learns nothing of it.
    Write,
    /// A write whose receiver gets a completion with this value, once the bytes have landed.
    WriteAndTell(u32),
    Read,
}

/// One work request.
#[derive(Clone, Copy)]
pub struct Work {
    pub operation: Operation,
    pub local: Span,
    pub local_key: u32,
    pub remote: u64,
    pub remote_key: u32,
}

impl QueuePair {
    /// A pair with room for `depth` requests, which is not connected yet.
    pub fn new(queues: &Arc<Queues>, port: u8, depth: u32) -> Result<Self> {
        let create = |max_inline_data| {
            // SAFETY: zero is the default of every attribute, and the pair keeps its queues and their device.
            unsafe {
                let mut init = ibv_qp_init_attr {
                    send_cq: queues.completions.ptr(),
                    recv_cq: queues.completions.ptr(),
                    srq: queues.receives.ptr(),
                    cap: ibv_qp_cap { max_send_wr: depth, max_send_sge: 1, max_inline_data, ..zeroed() },
                    qp_type: ibv_qp_type::IBV_QPT_RC,
                    ..zeroed()
                };
                let raw = ibv_create_qp(queues.device.domain.ptr(), &mut init);
                let pair = Owned::new("ibv_create_qp", raw, ibv_destroy_qp)?;
                let max_inline = init.cap.max_inline_data as usize;
                Ok(Self { number: (*raw).qp_num, max_inline, pair, port, _queues: queues.clone() })
            }
        };
        INLINE_SIZES[1..]
            .iter()
            .fold(create(INLINE_SIZES[0]), |made: Result<_>, &size| made.or_else(|_| create(size)))
    }

    /// Makes the pair ready to receive and to send. Both ends start at packet 0.
    pub fn connect(&self, path: &Path) -> Result {
        use ibv_qp_attr_mask as Mask;
        // SAFETY: the attributes are plain numbers.
        let mut attr: ibv_qp_attr = unsafe { zeroed() };
        attr.port_num = self.port;
        attr.qp_access_flags =
            (ibv_access_flags::IBV_ACCESS_REMOTE_WRITE | ibv_access_flags::IBV_ACCESS_REMOTE_READ).0;
        attr.path_mtu = (path.mtu / 128).ilog2();
        attr.dest_qp_num = path.pair;
        attr.max_dest_rd_atomic = path.reads_in;
        attr.min_rnr_timer = NOT_READY_PAUSE;
        attr.ah_attr.port_num = self.port;
        attr.ah_attr.dlid = path.lid;
        if let Some((index, raw)) = path.gids {
            attr.ah_attr.is_global = 1;
            attr.ah_attr.grh.sgid_index = index;
            attr.ah_attr.grh.dgid = ibv_gid { raw };
            attr.ah_attr.grh.hop_limit = HOP_LIMIT;
        }
        attr.timeout = ACK_TIMEOUT;
        attr.retry_cnt = MOST_RETRIES;
        attr.rnr_retry = RETRY_FOR_EVER;
        attr.max_rd_atomic = path.reads_out;

        // Each step takes exactly the attributes that ibv_modify_qp(3) requires for it.
        let init = Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT | Mask::IBV_QP_ACCESS_FLAGS;
        let receive = Mask::IBV_QP_AV
            | Mask::IBV_QP_PATH_MTU
            | Mask::IBV_QP_DEST_QPN
            | Mask::IBV_QP_RQ_PSN
            | Mask::IBV_QP_MAX_DEST_RD_ATOMIC
            | Mask::IBV_QP_MIN_RNR_TIMER;
        let send = Mask::IBV_QP_SQ_PSN
            | Mask::IBV_QP_MAX_QP_RD_ATOMIC
            | Mask::IBV_QP_RETRY_CNT
            | Mask::IBV_QP_RNR_RETRY
            | Mask::IBV_QP_TIMEOUT;
        for (call, state, mask) in [
            ("ibv_modify_qp to INIT", ibv_qp_state::IBV_QPS_INIT, init),
            ("ibv_modify_qp to RTR", ibv_qp_state::IBV_QPS_RTR, receive),
            ("ibv_modify_qp to RTS", ibv_qp_state::IBV_QPS_RTS, send),
        ] {
            attr.qp_state = state;
            // SAFETY: the pair is alive, and the attributes hold no pointer.
            check(call, unsafe {
                ibv_modify_qp(self.pair.ptr(), &mut attr, (mask | Mask::IBV_QP_STATE).0 as i32)
            })?;
        }
        Ok(())
    }

    pub fn is_inline(&self, work: &Work) -> bool {
        !matches!(work.operation, Operation::Read) && work.local.len <= self.max_inline
    }

    /// Posts up to `MOST` requests with one call. With a `signal`, the last one completes under that id.
    ///
    /// # Safety
    /// The send queue has room. Until a request is known to be complete, its local memory stays registered
    /// and is left to the device; memory that is written inline is free again on return.
    pub unsafe fn post<const MOST: usize>(&self, batch: &[Work], signal: Option<u64>) -> Result {
        assert!((1..=MOST).contains(&batch.len()));
        // SAFETY: zero is the default of every field. The arrays stay where they are until the call has
        // copied them, and the rest is the caller's promise.
        unsafe {
            let (mut pieces, mut requests) = (zeroed::<[ibv_sge; MOST]>(), zeroed::<[ibv_send_wr; MOST]>());
            let (pieces, requests) = (pieces.as_mut_ptr(), requests.as_mut_ptr());
            for (index, work) in batch.iter().enumerate() {
                let (piece, request) = (pieces.add(index), &mut *requests.add(index));
                *piece = ibv_sge {
                    addr: work.local.addr as u64,
                    length: work.local.len as u32,
                    lkey: work.local_key,
                };
                request.sg_list = piece;
                // To some adapters a piece of length 0 means 2 GiB.
                request.num_sge = (work.local.len > 0).into();
                request.wr.rdma = rdma_t { remote_addr: work.remote, rkey: work.remote_key };
                request.opcode = match work.operation {
                    Operation::Write => ibv_wr_opcode::IBV_WR_RDMA_WRITE,
                    Operation::Read => ibv_wr_opcode::IBV_WR_RDMA_READ,
                    Operation::WriteAndTell(value) => {
                        request.imm_data_invalidated_rkey_union.imm_data = value.to_be();
                        ibv_wr_opcode::IBV_WR_RDMA_WRITE_WITH_IMM
                    }
                };
                if work.local.len > 0 && self.is_inline(work) {
                    request.send_flags |= ibv_send_flags::IBV_SEND_INLINE.0;
                }
                if index + 1 < batch.len() {
                    request.next = requests.add(index + 1);
                } else if let Some(id) = signal {
                    request.wr_id = id;
                    request.send_flags |= ibv_send_flags::IBV_SEND_SIGNALED.0;
                }
            }
            check("ibv_post_send", ibv_post_send(self.pair.ptr(), requests, &mut null_mut()))
        }
    }
}

//! What two processes tell each other in order to connect, and the path that they make of it.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::port::Port;
use crate::sys::Path;

/// Reads under way on one connection. Every adapter's own limit applies as well.
const MOST_READS: i32 = 16;

/// One end of a connection.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    gid: [u8; 16],
    /// Where the other end's mailboxes start.
    pub mailbox: u64,
    pub mailbox_key: u32,
    pub pair: u32,
    pub max_message: u32,
    mtu: u32,
    lid: u16,
    gid_index: u8,
    is_ethernet: u8,
    needs_gid: u8,
    /// How many reads it can have under way, and can serve.
    reads_out: u8,
    reads_in: u8,
    _padding: u8,
}

impl Address {
    pub fn new(port: &Port, pair: u32, mailbox: u64, mailbox_key: u32) -> Self {
        Self {
            gid: port.gid.address.octets(),
            mailbox,
            mailbox_key,
            pair,
            max_message: port.facts.max_message,
            mtu: port.facts.mtu,
            lid: port.facts.lid,
            gid_index: port.gid.index,
            is_ethernet: port.facts.is_ethernet.into(),
            needs_gid: port.facts.needs_gid.into(),
            reads_out: port.device.limits.max_qp_init_rd_atom.min(MOST_READS) as u8,
            reads_in: port.device.limits.max_qp_rd_atom.min(MOST_READS) as u8,
            _padding: 0,
        }
    }

    pub fn path_to(&self, peer: &Self) -> Result<Path> {
        if self.is_ethernet != peer.is_ethernet {
            return Err("one end is on InfiniBand and the other on Ethernet".into());
        }
        let crosses_subnets = self.gid[..8] != peer.gid[..8];
        let is_global = self.needs_gid | peer.needs_gid != 0 || crosses_subnets;
        Ok(Path {
            pair: peer.pair,
            lid: peer.lid,
            gids: is_global.then_some((self.gid_index, peer.gid)),
            mtu: self.mtu.min(peer.mtu),
            reads_out: self.reads_out.min(peer.reads_in),
            reads_in: self.reads_in,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unlike_infiniband_adapters_meet_at_the_lower_limits() {
        let new = Address { lid: 1, pair: 10, mtu: 4096, reads_out: 16, reads_in: 16, ..Address::zeroed() };
        let old = Address { lid: 2, pair: 20, mtu: 2048, reads_out: 8, reads_in: 4, ..Address::zeroed() };
        let there = Path { pair: 20, lid: 2, gids: None, mtu: 2048, reads_out: 4, reads_in: 16 };
        let back = Path { pair: 10, lid: 1, gids: None, mtu: 2048, reads_out: 8, reads_in: 4 };
        assert_eq!((new.path_to(&old).unwrap(), old.path_to(&new).unwrap()), (there, back));
    }

    #[test]
    fn both_ends_use_a_global_route_if_either_needs_one() {
        let plain = Address::zeroed();
        for other in [Address { needs_gid: 1, ..plain }, Address { gid: [1; 16], ..plain }] {
            assert_eq!(plain.path_to(&other).unwrap().gids, Some((0, other.gid)));
            assert_eq!(other.path_to(&plain).unwrap().gids, Some((0, plain.gid)));
        }
    }

    #[test]
    fn infiniband_does_not_reach_ethernet() {
        assert!(Address::zeroed().path_to(&Address { is_ethernet: 1, ..Address::zeroed() }).is_err());
    }
}

//! The program's own puts and gets of one superstep, and how their targets hear of them.

use std::collections::BTreeMap;

use lpf_core::{Pid, SlotId};
use serde::{Deserialize, Serialize};

use crate::Site;

/// One side of a put or get.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// As the program gave it.
    pub slot: SlotId,
    /// In bytes.
    pub offset: usize,
}

/// A put or get of the program.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Where it was made.
    pub site: Site,
    /// Otherwise it is a get.
    pub is_put: bool,
    /// The process that it is aimed at.
    pub peer: Pid,
    /// The caller's side.
    pub local: Place,
    /// The peer's side.
    pub remote: Place,
    /// In bytes.
    pub size: usize,
}

/// A request as its target knows it.
pub(crate) struct Aimed {
    /// Its number in the issuer's OS process.
    pub site: u32,
    pub is_put: bool,
    pub remote: Place,
    pub size: usize,
}

/// An [`Aimed`] in a letter. Whole words are many times quicker to write and read than serde's fields.
type Record = [u64; 4];

impl Aimed {
    fn pack(self) -> Record {
        let Self { site, is_put, remote, size } = self;
        [u64::from(site) << 1 | u64::from(is_put), remote.slot.0, remote.offset as u64, size as u64]
    }

    fn unpack([origin, slot, offset, size]: Record) -> Self {
        let remote = Place { slot: SlotId(slot), offset: offset as usize };
        Self { site: (origin >> 1) as u32, is_put: origin & 1 == 1, remote, size: size as usize }
    }
}

/// The requests to one peer.
#[derive(Default)]
struct Lane {
    records: Vec<Record>,
    /// By number, with how many requests each has made.
    sites: BTreeMap<u32, (Site, usize)>,
}

#[derive(Default)]
pub(crate) struct Requests {
    lanes: BTreeMap<Pid, Lane>,
    count: usize,
    /// The first to name each slot.
    users: BTreeMap<SlotId, Site>,
}

impl Requests {
    pub fn push(&mut self, &Request { site, is_put, peer, local, remote, size }: &Request) {
        let lane = self.lanes.entry(peer).or_default();
        lane.records.push(Aimed { site: site.number(), is_put, remote, size }.pack());
        lane.sites.entry(site.number()).or_insert((site, 0)).1 += 1;
        self.count += 1;
        for place in [local, remote] {
            self.users.entry(place.slot).or_insert(site);
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn user_of(&self, slot: SlotId) -> Option<Site> {
        self.users.get(&slot).copied()
    }

    /// Sites and their numbers of requests. A site may come several times.
    pub fn tally(&self) -> impl Iterator<Item = (Site, usize)> {
        self.lanes.values().flat_map(|lane| lane.sites.values().copied())
    }

    pub fn aimed_at(&self, peer: Pid) -> Volley<'_> {
        self.lanes.get(&peer).map_or_else(Volley::default, |lane| Volley {
            records: bytemuck::cast_slice(&lane.records),
            sites: lane.sites.iter().map(|(&number, (site, _))| (number, site.to_string())).collect(),
        })
    }
}

/// The requests that one process aims at another.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Volley<'a> {
    #[serde(serialize_with = "in_one_piece")]
    records: &'a [u8],
    sites: Vec<(u32, String)>,
}

fn in_one_piece<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl Volley<'_> {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Aimed> {
        self.records.chunks_exact(size_of::<Record>()).map(bytemuck::pod_read_unaligned).map(Aimed::unpack)
    }

    pub fn name_of(&self, site: u32) -> &str {
        self.sites.iter().find(|(number, _)| *number == site).map_or("??", |(_, name)| name)
    }
}

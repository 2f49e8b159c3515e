//! Chooses the device, the port and the GID.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::Result;
use crate::sys::{Device, DeviceList, Gid, PortFacts};

const DEVICE: &str = "LPF_INFINIBAND_DEVICE_NAME";
const PORT: &str = "LPF_INFINIBAND_PORT";
const GID_INDEX: &str = "LPF_INFINIBAND_GID_INDEX";
const MTU: &str = "LPF_INFINIBAND_MTU_SIZE";
const MTUS: [u32; 5] = [256, 512, 1024, 2048, 4096];

/// What the user chose.
pub struct Wishes {
    device: Option<String>,
    port: Option<u8>,
    gid_index: Option<u8>,
    mtu: Option<u32>,
}

impl Wishes {
    pub fn from_env() -> Result<Self> {
        Ok(Self {
            device: setting(DEVICE, "the name of a device", |_| true)?,
            port: setting(PORT, "a port from 1 to 255", |&port| port > 0)?,
            gid_index: setting(GID_INDEX, "an index from 0 to 255", |_| true)?,
            mtu: setting(MTU, "256, 512, 1024, 2048 or 4096", |mtu| MTUS.contains(mtu))?,
        })
    }
}

fn setting<T: FromStr>(
    variable: &'static str,
    expected: &str,
    is_valid: fn(&T) -> bool,
) -> Result<Option<T>> {
    let Some(value) = std::env::var_os(variable).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    let parsed = value.parse().ok().filter(is_valid);
    Ok(Some(parsed.ok_or(lpf_job::Error::Setting { variable, value, expected: expected.into() })?))
}

/// An active port.
pub struct Port {
    pub device: Arc<Device>,
    pub number: u8,
    pub facts: PortFacts,
    pub gid: Gid,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", self.device.name, self.number)
    }
}

impl Port {
    /// The first usable port on InfiniBand, or else on Ethernet. The error says what is wrong with each.
    pub fn choose(wishes: &Wishes) -> Result<Self> {
        let list = DeviceList::new().map_err(|cause| format!("this host has no RDMA device ({cause})"))?;
        let names = list.names();
        let (mut usable, mut faults) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            if wishes.device.as_ref().is_some_and(|wanted| wanted != name) {
                continue;
            }
            let Ok(device) = list.open(index).map_err(|cause| faults.push(format!("{name}: {cause}"))) else {
                continue;
            };
            for number in wishes.port.map_or(1..=device.limits.phys_port_cnt, |port| port..=port) {
                match Self::open(&device, number, wishes) {
                    Ok(port) => usable.push(port),
                    Err(cause) => faults.push(format!("{name} port {number}: {cause}")),
                }
            }
        }
        usable.into_iter().min_by_key(|port| port.facts.is_ethernet).ok_or_else(|| match &wishes.device {
            _ if names.is_empty() => "this host has no RDMA device".into(),
            Some(wanted) if faults.is_empty() => {
                format!("{DEVICE} is {wanted:?}, but this host has {}", names.join(", ")).into()
            }
            _ => faults.join("; ").into(),
        })
    }

    fn open(device: &Arc<Device>, number: u8, wishes: &Wishes) -> Result<Self> {
        if number > device.limits.phys_port_cnt {
            return Err(format!("the device's last port is {}", device.limits.phys_port_cnt).into());
        }
        if device.limits.max_srq == 0 {
            return Err("the device has no shared receive queues".into());
        }
        let mut facts = device.port(number)?;
        if !facts.is_active {
            return Err(format!("its state is {}", facts.state).into());
        }
        facts.mtu = wishes.mtu.map_or(facts.mtu, |mtu| mtu.min(facts.mtu));
        facts.needs_gid |= wishes.gid_index.is_some();
        let gid = match wishes.gid_index.or((!facts.is_ethernet).then_some(0)) {
            Some(index) => {
                device.gid(number, index).ok_or_else(|| format!("it has no GID at index {index}"))?
            }
            None => {
                let indices = (0..=u8::MAX).take(facts.gids as usize);
                best_roce_gid(indices.filter_map(|index| device.gid(number, index))).ok_or("it has no GID")?
            }
        };
        Ok(Self { device: device.clone(), number, facts, gid })
    }
}

/// Only RoCE v2 crosses routers, and only with an address that is not link-local, as GID 0 is.
fn best_roce_gid(gids: impl Iterator<Item = Gid>) -> Option<Gid> {
    gids.min_by_key(|gid| {
        let ipv4 = gid.address.to_ipv4_mapped();
        let is_link_local = ipv4.map_or(gid.address.is_unicast_link_local(), |ipv4| ipv4.is_link_local());
        (!gid.is_roce_v2, is_link_local, ipv4.is_none())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gid_that_reaches_furthest_is_chosen() {
        let worst_first = [
            ("fe80::1", false),
            ("::ffff:192.0.2.1", false),
            ("fe80::1", true),
            ("::ffff:169.254.0.1", true),
            ("2001:db8::1", true),
            ("::ffff:192.0.2.1", true),
        ];
        let mut gids = Vec::new();
        for (index, (address, is_roce_v2)) in (0..).zip(worst_first) {
            gids.push(Gid { index, address: address.parse().unwrap(), is_roce_v2 });
            assert_eq!(best_roce_gid(gids.iter().copied()), gids.last().copied());
        }
    }
}

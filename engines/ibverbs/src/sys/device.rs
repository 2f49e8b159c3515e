//! Devices, their ports, and memory regions.

use std::ffi::c_int;
use std::mem::zeroed;
use std::net::Ipv6Addr;
use std::sync::Arc;

use lpf_core::Span;
use rdma_sys::*;

use super::{Owned, check, last_error, text};
use crate::Result;

// What verbs.h has and rdma-sys leaves out.
const IBV_LINK_LAYER_ETHERNET: u8 = 2;
const IBV_QPF_GRH_REQUIRED: u8 = 1;
const IBV_GID_TYPE_ROCE_V2: u32 = 2;

unsafe extern "C" {
    fn _ibv_query_gid_ex(
        context: *mut ibv_context,
        port: u32,
        index: u32,
        entry: *mut ibv_gid_entry,
        flags: u32,
        entry_size: usize,
    ) -> c_int;
}

/// The RDMA devices of this host.
pub struct DeviceList {
    raw: *mut *mut ibv_device,
    len: usize,
}

impl DeviceList {
    pub fn new() -> Result<Self> {
        let mut len = 0;
        // SAFETY: neither call has a precondition. The first keeps a fork from moving registered pages on
        // kernels that do not see to it themselves; it can only fail if MPI has registered memory already.
        let raw = unsafe {
            ibv_fork_init();
            ibv_get_device_list(&mut len)
        };
        if raw.is_null() {
            Err(last_error("ibv_get_device_list"))
        } else {
            Ok(Self { raw, len: len as usize })
        }
    }

    fn entries(&self) -> &[*mut ibv_device] {
        // SAFETY: the list has this many entries, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.raw, self.len) }
    }

    pub fn names(&self) -> Vec<String> {
        // SAFETY: the devices are in a live list.
        self.entries().iter().map(|&device| unsafe { text(ibv_get_device_name(device)) }).collect()
    }

    /// Opens the device with this place in [`DeviceList::names`].
    pub fn open(&self, index: usize) -> Result<Arc<Device>> {
        let device = self.entries()[index];
        // SAFETY: the device is in a live list, and `Device` drops the domain before the context.
        unsafe {
            if (*device).transport_type != ibv_transport_type::IBV_TRANSPORT_IB {
                return Err("it is neither InfiniBand nor RoCE".into());
            }
            let context = Owned::new("ibv_open_device", ibv_open_device(device), ibv_close_device)?;
            let domain = Owned::new("ibv_alloc_pd", ibv_alloc_pd(context.ptr()), ibv_dealloc_pd)?;
            let mut limits = zeroed();
            check("ibv_query_device", ibv_query_device(context.ptr(), &mut limits))?;
            Ok(Arc::new(Device { name: text(ibv_get_device_name(device)), limits, domain, context }))
        }
    }
}

impl Drop for DeviceList {
    fn drop(&mut self) {
        // SAFETY: open devices stay valid without their list.
        unsafe { ibv_free_device_list(self.raw) }
    }
}

/// An open device, with one protection domain.
pub struct Device {
    pub name: String,
    pub limits: ibv_device_attr,
    pub(super) domain: Owned<ibv_pd>,
    pub(super) context: Owned<ibv_context>,
}

/// The state of a port.
pub struct PortFacts {
    pub is_active: bool,
    /// Such as "down".
    pub state: String,
    pub is_ethernet: bool,
    /// Whether even packets within a subnet need a global route.
    pub needs_gid: bool,
    pub lid: u16,
    pub mtu: u32,
    pub max_message: u32,
    pub gids: u32,
}

/// An entry of a port's table of global addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gid {
    pub index: u8,
    pub address: Ipv6Addr,
    pub is_roce_v2: bool,
}

impl Device {
    pub fn port(&self, number: u8) -> Result<PortFacts> {
        // SAFETY: the attributes are plain numbers, and the state's name is a static string.
        unsafe {
            let mut port: ibv_port_attr = zeroed();
            check("ibv_query_port", ___ibv_query_port(self.context.ptr(), number, &mut port))?;
            let is_ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
            Ok(PortFacts {
                is_active: port.state == ibv_port_state::IBV_PORT_ACTIVE,
                state: text(ibv_port_state_str(port.state)),
                is_ethernet,
                needs_gid: is_ethernet || port.flags & IBV_QPF_GRH_REQUIRED != 0,
                lid: port.lid,
                mtu: 128 << port.active_mtu,
                max_message: port.max_msg_sz,
                gids: port.gid_tbl_len as u32,
            })
        }
    }

    /// `None` if the entry is empty, or beyond the table.
    pub fn gid(&self, port: u8, index: u8) -> Option<Gid> {
        // SAFETY: the entry is plain numbers, and the call is told its size.
        unsafe {
            let mut entry: ibv_gid_entry = zeroed();
            let size = size_of_val(&entry);
            let status =
                _ibv_query_gid_ex(self.context.ptr(), port.into(), index.into(), &mut entry, 0, size);
            let is_roce_v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
            (status == 0).then(|| Gid { index, address: entry.gid.raw.into(), is_roce_v2 })
        }
    }
}

/// What the device may do with a region, besides reading it for this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Outbox,
    Mailbox,
    Source,
    Destination,
}

/// Registered memory. Its pages are pinned, so the device never touches others that take their address.
pub struct Region {
    pub span: Span,
    pub local_key: u32,
    pub remote_key: u32,
    _region: Owned<ibv_mr>,
    _device: Arc<Device>,
}

impl Region {
    /// # Safety
    /// The device touches the memory only when somebody posts work that names the region. That must be
    /// work which the memory's owner allows.
    pub unsafe fn new(device: &Arc<Device>, span: Span, access: Access) -> Result<Self> {
        let flags = match access {
            Access::Outbox => {
                ibv_access_flags::IBV_ACCESS_LOCAL_WRITE | ibv_access_flags::IBV_ACCESS_REMOTE_READ
            }
            Access::Mailbox => {
                ibv_access_flags::IBV_ACCESS_LOCAL_WRITE | ibv_access_flags::IBV_ACCESS_REMOTE_WRITE
            }
            Access::Source => ibv_access_flags::IBV_ACCESS_REMOTE_READ,
            Access::Destination => ibv_access_flags::IBV_ACCESS_LOCAL_WRITE,
        };
        // SAFETY: the kernel checks the range, and the region keeps its device.
        unsafe {
            let raw = ibv_reg_mr(device.domain.ptr(), span.ptr().cast(), span.len, flags.0 as c_int);
            let region = Owned::new("ibv_reg_mr", raw, ibv_dereg_mr)?;
            Ok(Self {
                span,
                local_key: (*raw).lkey,
                remote_key: (*raw).rkey,
                _region: region,
                _device: device.clone(),
            })
        }
    }
}

//! Groups of processes that were started separately.
//!
//! MPI cannot join those on default settings: Open MPI 4 wants an `ompi-server`, and MPICH on UCX has no ports.
//! So the group keeps the sockets by which it met, and process 0 relays its letters.

mod address;
mod meeting;
mod star;

use std::time::{Duration, Instant};

use lpf_core::{Pid, Transport};
use lpf_job::Engine;

use crate::Result;
use crate::census::{Card, Census};
use meeting::Hello;

/// Joins `nprocs` processes, of which process 0 listens on `port` at `server`. Fails unless the group is
/// complete within `timeout`.
pub fn join_over_tcp(
    server: &str,
    port: &str,
    timeout: Duration,
    pid: Pid,
    nprocs: Pid,
) -> Result<Box<dyn Transport>> {
    if pid >= nprocs {
        return Err(format!("pid {pid} is out of range: the group has {nprocs} processes").into());
    }
    let (deadline, port) = (Instant::now() + timeout, address::port_number(port)?);
    let hello = Hello::new(pid, nprocs, Card::mine(Engine::MpiMsg, usize::MAX));
    let met = match (pid, nprocs) {
        (_, 1) => Ok((Vec::new(), vec![hello.card])),
        _ if port == 0 => Err("the others cannot find a port that the system chooses".into()),
        (0, _) => meeting::host(&address::to_listen_on(server, port)?, &hello, deadline),
        _ => meeting::visit(server, port, &hello, deadline).map(|(hub, cards)| (vec![hub], cards)),
    };
    let (sockets, cards) = met.map_err(|cause| format!("process {pid} at {server}, port {port}: {cause}"))?;
    let hosts = Census::of(&cards, pid, lpf_job::usable_cores())?.hosts;
    Ok(Box::new(star::Star::new(pid, hosts, sockets)?))
}

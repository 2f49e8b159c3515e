//! A job on verbs. MPI starts its teams and carries their addresses.

use std::sync::Arc;

use lpf_core::{Context, Interface, Level, Pid, Transport, World, print_line};
use lpf_job::Settings;
use lpf_mpi::MpiWorld;
use parking_lot::Mutex;

use crate::Result;
use crate::endpoint::Endpoint;
use crate::port::{Port, Wishes};
use crate::team::Team;

/// The processes of an MPI job, with teams that move their bytes over verbs. One thread at a time may use it
/// and its transports.
pub struct VerbsWorld {
    carrier: MpiWorld,
    /// `None` after the end of the job.
    endpoint: Mutex<Option<Arc<Mutex<Endpoint>>>>,
}

/// The team of all processes. Collective, outside any team.
fn everyone(world: &MpiWorld) -> Result<Context> {
    let team = if world.rank() == 0 {
        world.summon(&Vec::from_iter(0..world.size()))
    } else {
        world.await_summons()
    };
    Ok(Context::new(team?, Interface::Rust))
}

/// Returns the text of the lowest pid whose `own` is not empty.
fn first_objection(team: &mut Context, mut own: Vec<u8>) -> Result<Option<String>> {
    const CALL: &str = "looking for RDMA devices";
    for level in Level::all(team.nprocs()) {
        let letter = level.parent(team.pid()).map(|parent| (parent, &own[..]));
        let heard = team.consult(CALL, letter.as_slice())?;
        if own.is_empty() {
            own = heard.into_iter().next().unwrap_or_default().1;
        }
    }
    let first = team.announce(CALL, own)?;
    Ok((!first.is_empty()).then(|| String::from_utf8_lossy(&first).into_owned()))
}

impl VerbsWorld {
    /// Asks whether every process of `carrier` has a usable device. All get the same answer: the world, or
    /// the reason why the first process that has none has none. The outer error is a bad setting, or a
    /// failure of MPI.
    ///
    /// Collective, outside any team.
    pub fn open(carrier: &MpiWorld, settings: &Settings) -> Result<std::result::Result<Self, String>> {
        let rank = carrier.rank();
        let opened = Port::choose(&Wishes::from_env()?).and_then(|port| Endpoint::new(port, carrier));
        let objection = opened.as_ref().err().map(|cause| format!("on rank {rank}, {cause}"));
        if let Some(first) = first_objection(&mut everyone(carrier)?, objection.unwrap_or_default().into())? {
            return Ok(Err(first));
        }

        let endpoint = opened?;
        if settings.log_level > 0 {
            let port = &endpoint.port;
            let (gid, mtu) = (port.gid, port.facts.mtu);
            print_line(format_args!(
                "rank {rank} uses {port}, GID {} ({}), MTU {mtu}",
                gid.index, gid.address
            ));
        }
        Ok(Ok(Self { carrier: carrier.clone(), endpoint: Mutex::new(Some(Arc::new(Mutex::new(endpoint)))) }))
    }

    fn form(&self, carrier: Box<dyn Transport>, members: Vec<Pid>) -> Result<Box<dyn Transport>> {
        let endpoint = self.endpoint.lock().clone().ok_or("the job has ended")?;
        Ok(Box::new(Team::form(endpoint, carrier, members)?))
    }

    /// A peer's last flags may still be on their way out of its adapter, until all have come here.
    fn disconnect(&self) -> Result {
        // A carrier that has ended did so on all processes together.
        if !self.has_ended() {
            everyone(&self.carrier)?.consult("ending a job on verbs", &[])?;
        }
        *self.endpoint.lock() = None;
        Ok(())
    }
}

impl World for VerbsWorld {
    fn rank(&self) -> Pid {
        self.carrier.rank()
    }

    fn size(&self) -> Pid {
        self.carrier.size()
    }

    fn summon(&self, members: &[Pid]) -> Result<Box<dyn Transport>> {
        self.form(self.carrier.summon(members)?, members.to_vec())
    }

    fn await_summons(&self) -> Result<Box<dyn Transport>> {
        let (carrier, members) = self.carrier.await_team()?;
        self.form(carrier, members)
    }

    fn finish(&self) {
        if let Err(cause) = self.disconnect() {
            print_line(format_args!("process {}, at the end of the job: {cause}", self.rank()));
            return self.abandon(1);
        }
        self.carrier.finish();
    }

    fn has_ended(&self) -> bool {
        self.carrier.has_ended()
    }

    fn abandon(&self, status: i32) {
        self.carrier.abandon(status);
    }
}
